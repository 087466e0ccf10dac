"""The errors that users are meant to read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

# The libraries that freshbeam-lite is without.
HEAVY = ("jinja2", "matplotlib", "onnx", "pandas", "scipy", "timm", "tomli", "torch")
EXTRAS = {"gymnasium": "gym", "ray": "ray"}


class UserError(ValueError):
    """A mistake in a user's input. The message names the cause and the remedy."""


class Rejected(ValueError):
    """An observation that cannot be used. It counts as missed; nothing stops."""


class NotInstalled(UserError, ImportError):
    """The work needs a library that this install is without."""


@contextmanager
def naming_missing_library() -> Iterator[None]:
    """Also a decorator. Heavy libraries are imported only when they are needed."""
    try:
        yield
    except ModuleNotFoundError as error:
        name = (error.name or "").partition(".")[0]
        if name in EXTRAS:
            raise NotInstalled(
                f'This needs {name}. In freshbeam\'s folder, run: pip install ".[{EXTRAS[name]}]"'
            ) from None
        if name not in HEAVY:
            raise
        raise NotInstalled(
            f"This needs the full freshbeam, which has {name}. In its folder, run: "
            "pip uninstall freshbeam-lite && pip install ."
        ) from None


def unknown(kind: str, name: str, known: Iterable[str], remedy: str = "") -> UserError:
    """The error for a name that does not exist, with the nearest one that does."""
    known = list(known)
    close = get_close_matches(str(name).lower(), known, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    return UserError(f"Unknown {kind} {name!r}.{guess} Known: {', '.join(known)}. {remedy}".strip())


def option(name: str) -> str:
    """An argument as Python and the command line spell it."""
    return f"{name} (--{name.replace('_', '-')})"


def check_format(path: object, found: int, known: int) -> None:
    if found > known:
        raise UserError(
            f"{path} is in format {found}, newer than this freshbeam's {known}. Upgrade freshbeam."
        )
