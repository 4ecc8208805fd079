"""Whole reports, timed from outside, beside those of the first release."""

import os
import resource
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.harness import Bench, against
from benchmarks.markdown import table
from reviewlm import pretrained
from reviewlm.fluent.backbone import Backbone
from reviewlm.hardware import cores
from reviewlm.settings import from_preset

RELEASE, ROOT = "2b8b411", Path(__file__).parents[1]
ITS_STAGES = ["--set", "models=wide,narrow,narrow-zero,steered", "detector_model="]
SMALL = ["--preset", "quick", "--set", "models=narrow"]  # for the test beside busy processes
DEFAULT_RUN = "default"


@dataclass(frozen=True)
class Cost:
    seconds: float
    first_page: float
    processor: float
    gigabytes: float


def run(bench: Bench) -> str:
    _download_models()
    old = cost(_checked_out(bench.scratch / RELEASE), bench.scratch / "release")
    same = cost(ROOT, bench.scratch / "same", *ITS_STAGES)
    whole = cost(ROOT, bench.scratch / DEFAULT_RUN)
    idle = cost(ROOT, bench.scratch / "small", *SMALL)
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(max(2, cores.count()))]
    try:
        crowded = cost(ROOT, bench.scratch / "small", *SMALL)
    finally:
        for process in busy:
            process.kill()
            process.wait()

    for label, figure in {
        f"The stages that {RELEASE} had: times as fast": against(old.seconds / same.seconds, 2),
        f"The default report, over that of {RELEASE}": against(whole.seconds / old.seconds, 1.15, at_most=True),
        "Until its page shows the clusters, over the same": against(whole.first_page / old.seconds, 0.2, at_most=True),
        "Processor time beside a busy process for each core, over that alone": against(
            crowded.processor / idle.processor, 1.3, at_most=True
        ),
        "Peak memory of the default report": against(whole.gigabytes, 6, form="{:.1f} GB", at_most=True),
    }.items():
        bench.headlines[label] = figure
    costs = {f"Commit {RELEASE}": old, "Its stages today": same, "The default report": whole}
    costs |= {"A small report": idle, "The same beside the busy processes": crowded}
    rows = [
        [name, *(f"{seconds / 60:.1f}" for seconds in (one.first_page, one.seconds, one.processor))]
        for name, one in costs.items()
    ]
    return table(["Minutes", "To the first page", "In all", "Processor time"], rows)


def cost(code: Path, out: Path, *arguments: str) -> Cost:
    """Of `reviewlm report` from nothing, with the package in `code`. Its kernels count."""
    shutil.rmtree(out := out.resolve(), ignore_errors=True)
    command = [sys.executable, "-m", "reviewlm", "report", "--out", str(out), *arguments]
    started, used, first_page, peak = time.perf_counter(), _processor_time(), 0.0, 0
    with psutil.Popen(command, cwd=code, env=os.environ | {"PYTHONPATH": str(code.resolve())}) as process:
        while process.poll() is None:
            peak = max(peak, _memory(process))
            time.sleep(1)
            if not first_page and (out / "report.html").exists():
                first_page = time.perf_counter() - started
    if process.returncode:
        raise SystemExit(f"The report in {out} failed.")
    return Cost(time.perf_counter() - started, first_page, _processor_time() - used, peak / 1e9)


def _processor_time() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def _memory(process: psutil.Process) -> int:
    """Resident, so the libraries that the processes share count for each."""
    with suppress(psutil.Error):  # one has just ended
        return sum(one.memory_info().rss for one in (process, *process.children(recursive=True)))
    return 0


def _checked_out(folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        raise SystemExit(f"This part needs a clone with commit {RELEASE} in its history.")
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder


def _download_models() -> None:
    settings = from_preset("standard", {})
    pretrained.sentence_embedder(settings.embedder)
    pretrained.language_model(settings.fluency_model)
    pretrained.encoder(settings.detector_model)
    Backbone.load(settings.backbone)
    pretrained.unload()
