"""A Python kernel that runs many notebooks, so that libraries and pretrained models are loaded once."""

import asyncio
import os
import sys
import tempfile
from collections.abc import Mapping
from concurrent.futures import CancelledError
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import ensure_event_loop, run_sync

from reviewlm.errors import InputError
from reviewlm.progress import STAGE, text_bars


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
    """It starts on first use. Each notebook begins without the variables of the last.

    It runs this very Python, and sees neither the kernels nor the IPython profile that the user has set up.
    A terminal has room for one progress bar, so it shows none while the kernel `quiet_beside` is at work.
    """

    def __init__(self, environment: Mapping[str, str] = {}, *, quiet_beside: "Kernel | None" = None) -> None:
        self._quiet_beside, self._abandoned = quiet_beside, False
        self._loop: asyncio.AbstractEventLoop | None = None  # while it is at work
        self._profile, only_ours = tempfile.TemporaryDirectory(), KernelSpecManager(kernel_dirs=[])
        self._manager = _Manager(kernel_name="python3", kernel_spec_manager=only_ours, transport_encryption="auto")
        self._manager.environment = {**os.environ, **text_bars(), **environment, "IPYTHONDIR": self._profile.name}

    def run_notebook(
        self, notebook: nbformat.NotebookNode, parameters: Mapping[str, Any], output: Path, stage: str = ""
    ) -> Any:
        """The executed notebook, which is also written to `output`, even if a cell fails. Its bars name the `stage`."""
        self.run_code(f"import os; os.environ[{STAGE!r}] = {stage!r}; get_ipython().reset(new_session=True)")
        return self._execute(notebook, output, dict(parameters))

    def run_code(self, code: str) -> str:
        """Gives what it printed."""
        (cell,) = self._execute(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), None, {}).cells
        return "".join(output.text for output in cell.outputs if output.get("name") == "stdout")

    def abandon(self) -> None:
        """From another thread: stop waiting for a cell. It can then only be closed."""

        def cancel() -> None:
            for task in asyncio.all_tasks() if self._loop else ():
                task.cancel()

        self._abandoned = True
        if loop := self._loop:
            loop.call_soon_threadsafe(cancel)

    def close(self) -> None:
        # After Ctrl-C, the wait for a cell would report a dead kernel. A running loop is JupyterLab's, and not ours.
        if not (loop := ensure_event_loop()).is_running() and (abandoned := asyncio.all_tasks(loop)):
            for task in abandoned:
                task.cancel()
            loop.run_until_complete(asyncio.gather(*abandoned, return_exceptions=True))
        self._manager.close_client()
        if self._manager.has_kernel:
            run_sync(self._manager.shutdown_kernel)(now=True)
        self._profile.cleanup()

    def _execute(self, notebook: nbformat.NotebookNode, output: Path | None, parameters: dict[str, Any]) -> Any:
        self._loop = ensure_event_loop()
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
            if error.ename == InputError.__name__:
                raise InputError(error.evalue.strip().partition("\n")[0]) from None
            raise
        finally:
            self._loop = None
            if self._abandoned:  # which the library takes for a kernel that died
                raise CancelledError from None

    def _show(self, text: str) -> None:
        if not sys.stderr.isatty():  # a bar ends in no line break, so the log's next line would be joined to it
            sys.stderr.write("".join(f"{line}\n" for line in text.splitlines() if line.strip()))
        elif not (text.startswith("\r") and self._quiet_beside and self._quiet_beside._loop):
            sys.stderr.write(text)
