"""Tuning a process that is freshbeam's own: its command, or a study's worker. Never a host's."""

import atexit
import ctypes
import gc
import platform
import sys

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from malloc.h

owned = False


def claim() -> None:
    """This process does nothing but freshbeam's work."""
    global owned
    if not owned:
        atexit.register(_skip_last_collection)
    owned = True
    gc.set_threshold(50_000)  # imports make many objects that stay; it would visit each many times


def _skip_last_collection() -> None:
    """It takes a seventh of a short `evaluate`."""
    if not {"torch", "onnx"} & sys.modules.keys():  # their bindings would report leaks
        gc.freeze()


def keep_freed_memory() -> None:
    """Keep it for the next training step.

    glibc hands each large block back to the kernel, which zeroes it page by page when the next
    minibatch asks again. At full sensing that is a third of the compact encoder's epoch.
    """
    if owned and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_MAX, 0)
        libc.mallopt(_TRIM_THRESHOLD, 2**31 - 1)
