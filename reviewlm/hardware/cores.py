"""Keeping a CPU's cores busy.

The threads of one torch operation wait for each other, spinning, and small operations use only one of them. So we split
the cores in two halves, and give each half whole batches, or whole notebooks, of its own.
"""

import ctypes
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event, Lock, current_thread
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

MANY = 40_000  # items, from which `in_processes` pays
_ALL = "REVIEWLM_CORES"  # of which a kernel has half for itself
OTHER_BUSY = "REVIEWLM_OTHER_BUSY"  # names a file that is there while the other kernel is at work


def count() -> int:
    """Those that we may use, without importing torch. A container's quota counts."""
    import joblib

    given = os.environ.get("OMP_NUM_THREADS", "")
    return int(given) if given.isdecimal() else joblib.cpu_count(only_physical_cores=joblib.cpu_count() > 2)


def may_have_gpu() -> bool:
    """Whether NVIDIA's driver is installed, and its GPUs are not hidden. It does not import torch either."""
    return bool(shutil.which("nvidia-smi")) and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")


def half() -> dict[str, str]:
    """The environment of one of two kernels. Its `side_by_side` takes the second half whenever the other is idle."""
    return {_ALL: str(count())} | dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS"], str(count() // 2))


def workers(device: "torch.device") -> int:
    return 2 if device.type == "cpu" and _threads_each() and not current_thread().name.startswith("half") else 1


def side_by_side(
    function: Callable[[Item], Result], items: Sequence[Item], device: "torch.device", stop: Event | None = None
) -> list[Result]:
    """Equals `map` under `inference_mode`, two items at a time. A long `function` should give up once `stop` is set."""
    import torch

    own_half, other_busy = Lock(), Path(os.environ[OTHER_BUSY]) if OTHER_BUSY in os.environ else None

    def infer(item: Item) -> Result:
        has_own = own_half.acquire(blocking=False)
        while not has_own and other_busy and other_busy.exists():  # a second batch would gain no time, and take memory
            has_own = own_half.acquire(timeout=0.1)
        try:
            with torch.inference_mode():
                return function(item)
        finally:
            if has_own:
                own_half.release()

    if len(items) < 2 or workers(device) < 2:
        return list(map(infer, items))
    own, pool = torch.get_num_threads(), ThreadPoolExecutor(2, "half", torch.set_num_threads, (_threads_each(),))
    try:
        return list(pool.map(infer, items))
    finally:
        if stop:
            stop.set()
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(own)
        release_memory()


def in_processes(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Equals `map`, for plain Python that takes microseconds an item. Few are not worth starting a process for."""
    if len(items) < MANY or count() < 2:
        return list(map(function, items))
    from joblib.externals.loky import get_reusable_executor

    return list(get_reusable_executor(min(count(), 4)).map(function, items, chunksize=MANY // 16))


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items. Each is made while the one before is in use, which pays where that waits for `in_processes`."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def release_memory() -> None:
    """glibc keeps a heap for each thread, and in each the gaps that freed tensors leave. They come to gigabytes."""
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _threads_each() -> int:
    import torch

    return int(os.environ.get(_ALL, torch.get_num_threads())) // 2
