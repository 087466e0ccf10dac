"""The command. It parses and prints; each verb imports its work only when it runs."""

import io
import logging
import os
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

import freshbeam
from freshbeam import process
from freshbeam.cli import data, models, serving, studies
from freshbeam.cli.settings import with_settings
from freshbeam.errors import UserError, naming_missing_library

COMMANDS: tuple[Callable[..., None], ...] = (
    *(studies.demo, data.simulate, data.inspect),
    *(models.train, models.evaluate, models.score, models.cheapest, models.animate),
    *(studies.study, studies.studies, serving.export, serving.predict, data.cache),
)


def _app(arguments: Sequence[str]) -> App:
    """The options of a command that trains depend on the plugins that it is given."""
    app = App(
        "freshbeam",
        freshbeam.__doc__,
        version=freshbeam.__version__,
        default_parameter=Parameter(negative=()),
        suppress_keyboard_interrupt=False,
        result_action="return_none",
    )
    for place, command in enumerate(COMMANDS):
        if "settings" in command.__annotations__ and command.__name__ in arguments[:1]:
            command = with_settings(command, arguments)
        app.command(command, sort_key=place)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack the letters of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("freshbeam")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    if arguments is None:
        arguments = sys.argv[1:]
        process.claim()
    try:
        with naming_missing_library():
            _app(arguments)(arguments, exit_on_error=False, print_error=False)
    except BrokenPipeError:  # the reader has what it wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (UserError, CycloptsError) as error:
        _fail(str(error), 2)
    except OSError as error:
        remedy = "Check the path, its permissions and the free space, then run the command again."
        _fail(f"{error}. {remedy}", 2)
    except MemoryError:
        _fail("The memory has run out. Cut the recording in parts, or free some.", 2)
    except KeyboardInterrupt:
        _fail("Interrupted. A training or a study goes on if you run the command again.", 130)


def _fail(message: str, status: int) -> None:
    print(f"freshbeam: {message}", file=sys.stderr)
    sys.exit(status)
