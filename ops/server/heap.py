"""Has a web process give back the memory of large requests and answers, once they are done with."""

import ctypes
import gc

_COLLECT_AFTER_BYTES = 8 * 1024 * 1024
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # From glibc's malloc.h.

_uncollected_bytes = 0


def configure() -> None:
    """By default glibc keeps freed buffers of megabytes, in a separate heap for each thread."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 256 * 1024)
        mallopt(_M_ARENA_MAX, 2)


def count_garbage(size: int) -> None:
    """Collects after so many bytes. Python's own trigger counts objects, whatever their size.

    A request and its response refer to each other, so only the collector frees their bodies.
    """
    global _uncollected_bytes  # noqa: PLW0603
    _uncollected_bytes += size
    if _uncollected_bytes > _COLLECT_AFTER_BYTES:
        _uncollected_bytes = 0
        gc.collect()
