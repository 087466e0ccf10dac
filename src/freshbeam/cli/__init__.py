"""The command. It parses and prints; each verb imports its work only when it runs."""

import io
import logging
import os
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

import freshbeam
from freshbeam.cli import data, models, serving, studies
from freshbeam.errors import UserError

app = App(
    "freshbeam",
    freshbeam.__doc__,
    version=freshbeam.__version__,
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
    result_action="return_none",
)

COMMANDS: tuple[Callable[..., None], ...] = (
    *(studies.demo, data.simulate, data.inspect),
    *(models.train, models.evaluate, models.score, models.cheapest, models.animate),
    *(studies.study, studies.studies, serving.export, serving.predict, data.cache),
)
for place, command in enumerate(COMMANDS):
    app.command(command, sort_key=place)


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack the letters of a name
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("freshbeam")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    try:
        app(arguments, exit_on_error=False, print_error=False)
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
