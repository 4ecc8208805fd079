"""Python kernels that run many notebooks each, so that libraries and pretrained models are loaded once."""

import itertools
import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import papermill
import zmq
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode, v4

from reviewlm.errors import InputError, NotebookError
from reviewlm.hardware import cores
from reviewlm.progress import STAGE, text_bars
from reviewlm.run import storage
from reviewlm.settings import Settings

SMALL = 256  # hidden units, up to which an LSTM gains little from more cores
_AFRESH = """
get_ipython().reset(new_session=True)
from reviewlm.hardware import cores, process
process.tune(); cores.release_memory()
import os; os.environ[{name!r}] = {stage!r}; del cores, os, process
"""

logging.getLogger("papermill").addHandler(logging.NullHandler())  # it would announce each kernel that we stop as dead


class _Manager(AsyncKernelManager):
    """papermill opens a client for each notebook, and closes it only if the kernel is its own."""

    last_client: Any = None
    environment: dict[str, str]

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        await super().start_kernel(**options, env=self.environment)

    def client(self, **options: Any) -> Any:
        self.close_client()
        self.last_client = super().client(**options)
        return self.last_client

    def close_client(self) -> None:
        if self.last_client:
            self.last_client.stop_channels()


class Kernel:
    """It starts on first use, and is waited for in a thread of its own, so Ctrl-C and JupyterLab's loop stay outside.

    It runs this very Python, and sees neither the kernels nor the IPython profile that the user has set up.
    A terminal has room for one progress bar, so it shows none while the kernel `quiet_beside` is at work.
    """

    def __init__(self, environment: Mapping[str, str] = {}, *, quiet_beside: "Kernel | None" = None) -> None:
        self._quiet_beside, self._thread = quiet_beside, ThreadPoolExecutor(1)
        self._home = tempfile.TemporaryDirectory()
        self.environment = {**os.environ, **text_bars(), **environment, "IPYTHONDIR": self._home.name}
        self.executed = Path(self._home.name, "executed.ipynb")  # the latest notebook, even if a cell of it failed
        self.busy, self._manager = Path(self._home.name, "busy"), self._new_manager()  # a file, for the other to see

    @property
    def is_running(self) -> bool:
        return self._manager.has_kernel

    def run_notebook(self, notebook: NotebookNode, parameters: dict[str, Any], stage: str = "") -> Future[NotebookNode]:
        """It begins without the variables of the last. Its bars name the `stage`."""

        def run() -> NotebookNode:
            self.executed.unlink(missing_ok=True)
            self._printed(_AFRESH.format(name=STAGE, stage=stage))
            return self._execute(notebook, self.executed, parameters)

        return self._thread.submit(run)

    def rest(self) -> None:
        """Give back the memory of an idle kernel. Its next use starts another."""
        if self.is_running:
            self._thread.submit(self._shut_down).result()
            self._manager = self._new_manager()

    def run_code(self, code: str) -> Future[str]:
        """Gives what it printed."""
        return self._thread.submit(self._printed, code)

    def call(self, function: Callable[..., None], *literals: Any) -> Future[str]:
        name = function.__name__
        return self.run_code(f"from {function.__module__} import {name}; {name}(*{literals!r})")

    def close(self) -> None:
        """It waits for no cell. A kernel may be killed at any moment, since a run's files are written whole."""
        closed = self._thread.submit(self._shut_down)  # its sockets belong to that thread's event loop
        while not closed.done():
            if self.busy.exists() and (process := getattr(self._manager.provisioner, "process", None)):
                process.kill()
            wait([closed], 0.1)
        self._thread.shutdown()
        closed.result()
        self._home.cleanup()

    def _shut_down(self) -> None:
        self._manager.close_client()
        if self._manager.has_kernel:
            run_sync(self._manager.shutdown_kernel)(now=True)

    def _new_manager(self) -> _Manager:
        only_ours = KernelSpecManager(kernel_dirs=[])
        manager = _Manager(kernel_name="python3", kernel_spec_manager=only_ours, transport_encryption="auto")
        manager.environment, sockets = self.environment, str(Path(self._home.name, "zmq"))
        # A port is chosen a second before the kernel binds it, and any other socket may take it meanwhile.
        if len(os.fsencode(sockets)) < zmq.IPC_PATH_MAX_LEN - 4:  # which is 0 on Windows
            manager.transport, manager.ip = "ipc", sockets
        return manager

    def _printed(self, code: str) -> str:
        (cell,) = self._execute(v4.new_notebook(cells=[v4.new_code_cell(code)]), None, {}).cells
        return "".join(output.text for output in cell.outputs if output.get("name") == "stdout")

    def _execute(self, notebook: NotebookNode, output: Path | None, parameters: dict[str, Any]) -> NotebookNode:
        self.busy.touch()
        try:
            return papermill.execute_notebook(
                notebook,
                output,
                parameters=parameters,
                kernel_name="python3",
                language="python",
                km=self._manager,
                progress_bar=False,
                request_save_on_cell_execute=False,
                stderr_file=SimpleNamespace(write=self._show, flush=sys.stderr.flush),
            )
        except papermill.PapermillExecutionError as error:
            cause = error.evalue.strip().partition("\n")[0]
            if error.ename == InputError.__name__:
                raise InputError(cause) from None
            where = f"in cell [{error.exec_count}] " if output else ""
            raise NotebookError(f"{where}with {error.ename}: {cause}") from None
        except DeadKernelError:
            advice = "most likely for lack of memory. Lower the setting max_reviews"
            raise NotebookError(f"because its kernel died, {advice}") from None
        finally:
            self.busy.unlink()

    def _show(self, text: str) -> None:
        if not sys.stderr.isatty():  # a bar ends in no line break, so the log's next line would be joined to it
            sys.stderr.write("".join(f"{line}\n" for line in text.splitlines() if line.strip()))
        elif not (text.startswith("\r") and self._quiet_beside and self._quiet_beside.busy.exists()):
            sys.stderr.write(text)


@contextmanager
def kernels_for(folder: Path, *, pair: bool) -> Iterator[list[Kernel]]:
    """They work under our lock on the run in `folder`. Each of a `pair` has half the cores."""
    environment = storage.lend(folder) | (cores.half() if pair else {})
    with ExitStack() as stack:
        first = stack.enter_context(closing(Kernel(environment)))
        kernels = [first, stack.enter_context(closing(Kernel(environment, quiet_beside=first)))] if pair else [first]
        for kernel, other in itertools.permutations(kernels, 2):
            kernel.environment[cores.OTHER_BUSY] = str(other.busy)
        yield kernels


def pays_to_pair(settings: Settings) -> bool:
    """A GPU is best left to one kernel, and a large model puts all cores to use.

    But with `patience`, small models train for so many more epochs that two of them take as long as a large one.
    """
    on_cpu = settings.device == "cpu" or (settings.device == "auto" and not cores.may_have_gpu())
    small = max(settings.wide_size, settings.narrow_size, settings.steered_size) <= SMALL
    even = settings.patience > 0 and len(settings.models) > 2
    return on_cpu and (small or even) and cores.count() > 1


def log(line: str) -> None:
    """On a terminal, the line takes the place of any kernel's progress bar."""
    if line:
        print("\r\x1b[K" * sys.stderr.isatty() + line + "\n", end="", file=sys.stderr, flush=True)
