"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOG_SECONDS = 30

quiet = False  # a study's workers share one terminal, and leave it to their parent


@contextmanager
def bar(title: str, total: int, done: int = 0) -> Iterator[Callable[[str], None]]:
    """Yield a function that advances the bar by one and sets its note."""
    if quiet or not sys.stderr.isatty():
        logged = time.monotonic()

        def advance(note: str) -> None:
            nonlocal done, logged
            done += 1
            if not quiet and time.monotonic() - logged > LOG_SECONDS:
                logged = time.monotonic()
                logging.getLogger(__name__).info("%s: %d of %d. %s", title, done, total, note)

        yield advance
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TextColumn

    note_column = TextColumn("{task.fields[note]}", markup=False)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), note_column)
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task(title, total=total, completed=done, note="")
        yield lambda note: progress.update(task, advance=1, note=note)
