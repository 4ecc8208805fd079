"""A pytest plugin for nbval: notebooks share a kernel, and trained results are compared where they can repeat.

`make notebooks` saves new outputs through it too, so that they are made just as the tests make them.
"""

import hashlib
import importlib.metadata
import os
import platform
import re
from functools import cache
from pathlib import Path

import nbformat
import nbval.plugin
from nbval.kernel import CURRENT_ENV_KERNEL_NAME, RunningKernel

LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn", "transformers", "sentence-transformers")


@cache
def arithmetic():
    """A hash of what decides how sums are rounded, and so which weights training ends with."""
    described = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    processor = sorted(set(re.findall(r"(?m)^(?:model name|cache size|flags|Features|CPU part).*", described)))
    system = platform.machine(), platform.processor(), platform.libc_ver(), platform.python_version_tuple()[:2]
    chosen = os.environ.get("OMP_NUM_THREADS"), Path("/dev/nvidiactl").exists()
    versions = [importlib.metadata.version(name) for name in LIBRARIES]
    return hashlib.sha256(repr((processor, system, chosen, versions)).encode()).hexdigest()[:16]


@cache
def kernel():
    return RunningKernel(CURRENT_ENV_KERNEL_NAME)


def open_notebook(notebook):
    """Its variables start afresh. The libraries and pretrained models stay loaded, as they do in a report."""
    notebook.kernel = kernel()
    afresh = f"get_ipython().reset(new_session=True); __import__('os').chdir({str(notebook.path.parent)!r})"
    kernel().kc.execute_interactive(afresh, store_history=False)


def pytest_addoption(parser):
    parser.addoption("--save-outputs", action="store_true", help="save them in notebooks/, in place of comparing")


def pytest_configure():
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"  # a first download's would be an output
    nbval.plugin.IPyNbFile.setup, nbval.plugin.IPyNbFile.teardown = open_notebook, lambda _: None


def pytest_unconfigure():
    if kernel.cache_info().currsize:
        kernel().stop()


def pytest_collection_modifyitems(config, items):
    for item in cells(items):
        if config.option.save_outputs or not is_repeatable(item):
            item.options["check"] = False


def pytest_sessionfinish(session):
    if session.config.option.save_outputs and not session.testsfailed:
        for item in cells(session.items):
            outputs = nbval.plugin.coalesce_streams(item.test_outputs)
            item.cell.outputs = [output for output in outputs if output.get("data") != {}]  # as a progress bar leaves
            for numbered in (item.cell, *(output for output in item.cell.outputs if "execution_count" in output)):
                numbered.execution_count = item.cell_num + 1
        for notebook in {item.parent for item in cells(session.items)}:
            notebook.nb.metadata["arithmetic"] = arithmetic()
            nbformat.write(nbformat.from_dict(notebook.nb), session.config.rootpath / "notebooks" / notebook.path.name)


def cells(items):
    return [item for item in items if isinstance(item, nbval.plugin.IPyNbCell)]


def is_repeatable(item):
    is_trained = "trained" in item.cell.metadata.get("tags", [])
    return not is_trained or item.parent.nb.metadata.get("arithmetic") == arithmetic()


def pytest_report_collectionfinish(items):
    if left := sum(not is_repeatable(item) for item in cells(items)):
        return f"{left} cells were saved with another processor or other libraries; tests/bounds.py checks them."
    return []
