"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake in a user's input. The message names the cause and the remedy."""


class Rejected(ValueError):
    """An observation that cannot be used. It counts as missed; nothing stops."""


def unknown(kind: str, name: str, known: Iterable[str], remedy: str = "") -> UserError:
    """The error for a name that does not exist, with the nearest one that does."""
    known = list(known)
    close = get_close_matches(str(name).lower(), known, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    return UserError(f"Unknown {kind} {name!r}.{guess} Known: {', '.join(known)}. {remedy}".strip())


def check_format(path: object, found: int, known: int) -> None:
    if found > known:
        raise UserError(
            f"{path} is in format {found}, newer than this freshbeam's {known}. Upgrade freshbeam."
        )
