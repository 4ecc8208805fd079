"""Settings for a process that is all ours: a command, or a report's kernel."""

import ctypes
import gc
import os
import sys

# By their numbers in glibc: a block of 6 MB goes back when it is freed, a heap keeps 32 MB, and there are two heaps.
_MALLOC = {-3: 6_000_000, -1: 32_000_000, -8: 2}


def tune() -> None:
    """Call it before the libraries are imported."""
    # Linux then hands torch a large tensor's memory in few pieces. In small ones, that outlasts most arithmetic.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):  # of kernels, one for each size of a batch
        os.environ.setdefault(name, "96")
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option in _MALLOC.items():
            mallopt(*option)
    gc.set_threshold(50_000)  # imports make a million objects, and no garbage
    # Where JupyterLab has brought it along, jsonschema spends a second on it, for a format that no notebook has.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
