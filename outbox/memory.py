"""Keeps the garbage collector from taking a share of a long-running process."""

import gc


def settle() -> None:
    """Call once the process has loaded its code, which the collector then never walks again."""
    gc.freeze()
    # A batch or a request frees its objects by itself when it ends, so look less often than that.
    gc.set_threshold(20_000)
