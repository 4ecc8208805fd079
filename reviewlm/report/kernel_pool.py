"""The kernels of a report: one, or two that work side by side."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from reviewlm.hardware import cores
from reviewlm.report.kernel import Kernel
from reviewlm.run import storage
from reviewlm.settings import Settings

SMALL = 256  # hidden units, up to which an LSTM gains little from more cores

Task = Callable[[Kernel], object]


def pays_to_pair(settings: Settings) -> bool:
    """A GPU is best left to one kernel, and a large model puts all cores to use.

    But with `patience`, small models train for so many more epochs that two of them take as long as a large one.
    """
    on_cpu = settings.device == "cpu" or (settings.device == "auto" and not cores.may_have_gpu())
    small = max(settings.wide_size, settings.narrow_size, settings.steered_size) <= SMALL
    even = settings.patience > 0 and len(settings.models) > 2
    return on_cpu and (small or even) and cores.count() > 1


class KernelPool:
    """They work under the lock of the run in `folder`. Each of a `pair` has half the cores, and its own thread."""

    def __init__(self, folder: Path, *, pair: bool = False) -> None:
        environment = storage.lend(folder) | (cores.half() if pair else {})
        self.pair = pair
        self._kernels = [first := Kernel(environment)]
        self._kernels += [Kernel(environment, quiet_beside=first)] if pair else []
        self._threads = [ThreadPoolExecutor(1) for _ in self._kernels if pair]

    def run(self, tasks: Sequence[Task]) -> None:
        """The first task gets the first kernel, and each other the next that is free. A failure stops them all."""
        if not self.pair:
            for task in tasks:
                task(self._kernels[0])
            return
        waiting = deque(tasks[len(self._kernels) :])

        def work(kernel: Kernel, task: Task | None) -> None:
            while task:
                task(kernel)
                task = None
                with suppress(IndexError):
                    task = waiting.popleft()

        lanes = zip(self._threads, self._kernels, tasks, strict=False)
        running = [thread.submit(work, kernel, task) for thread, kernel, task in lanes]
        try:
            for ended in wait(running, return_when=FIRST_EXCEPTION).done:
                ended.result()
        finally:
            waiting.clear()
            self._abandon_until(running)

    def close(self) -> None:
        if not self.pair:
            self._kernels[0].close()
        # A kernel's sockets belong to its thread's event loop. After a second Ctrl-C, that may still be at work.
        self._abandon_until(
            [thread.submit(one.close) for thread, one in zip(self._threads, self._kernels, strict=False)]
        )
        for thread in self._threads:
            thread.shutdown()

    def _abandon_until(self, futures: list[Future[None]]) -> None:
        while not all(future.done() for future in futures):
            for kernel in self._kernels:
                kernel.abandon()
            wait(futures, 0.1)
