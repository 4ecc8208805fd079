"""Settings for a process that is all ours: a command, or a report's kernel."""

import gc
import os
import sys


def tune() -> None:
    """Call it before the libraries are imported."""
    # Linux then hands torch a large tensor's memory in few pieces. In small ones, that outlasts most arithmetic.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):  # of kernels, one for each size of a batch
        os.environ.setdefault(name, "256")
    gc.set_threshold(50_000)  # imports make a million objects, and no garbage
    # Where JupyterLab has brought it along, jsonschema spends a second on it, for a format that no notebook has.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
