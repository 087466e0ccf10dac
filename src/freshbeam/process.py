"""Tuning a process that is freshbeam's own: its command, or a study's worker. Never a host's."""

import atexit
import ctypes
import gc
import platform

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from malloc.h


owned = False


def claim() -> None:
    """This process does nothing but freshbeam's work."""
    global owned
    if owned:
        return
    owned = True
    # Imports make a great many objects that stay, and the collector would go through them again
    # and again, for the last time at the exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def keep_freed_memory() -> None:
    """Keep it for the next training step.

    glibc hands each large block back to the kernel, which zeroes it page by page when the next
    minibatch asks again. At full sensing that is a third of the compact encoder's epoch.
    """
    if owned and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_MAX, 0)
        libc.mallopt(_TRIM_THRESHOLD, 2**31 - 1)
