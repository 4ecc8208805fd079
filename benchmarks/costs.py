"""The time and memory of a whole command, taken from outside. Each is kept, so a benchmark that is stopped goes on."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

RELEASE, ROOT = "d9ed2d9", Path(__file__).parents[1]


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float  # resident at the peak, so the libraries that its processes share count for each
    first_page: float = 0  # seconds


@dataclass(frozen=True)
class Version:
    """The package in the folder `code`. Its runs and their costs lie in `folder`."""

    code: Path
    folder: Path

    @classmethod
    def released(cls, scratch: Path) -> "Version":
        """Its costs are taken again with the present one's, since a machine's speed changes from day to day."""
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=False)
        if archive.returncode:
            raise SystemExit(f"This part needs a clone with commit {RELEASE} in its history.")
        (code := cls.present(scratch).folder / RELEASE / "code").mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=code, check=True)
        return cls(code, code.parent)

    @classmethod
    def present(cls, scratch: Path) -> "Version":
        """Its folder is named after its files, so an edit of one makes all its costs be taken again."""
        files = sorted([*ROOT.glob("reviewlm/**/*.py"), *ROOT.glob("notebooks/*.ipynb")])
        digest = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:8]
        (folder := scratch.resolve() / f"present-{digest}").mkdir(exist_ok=True)
        return cls(ROOT, folder)

    def has(self, name: str) -> bool:
        return (self.folder / f"{name}.json").exists()

    def job(self, name: str, *arguments: object) -> Cost:
        """From nothing, in a run folder of this name."""
        if not self.has(name):
            shutil.rmtree(self.folder / name, ignore_errors=True)
        return self.shell(name, *arguments, "--out", self.folder / name, page=self.folder / name / "report.html")

    def shell(self, name: str, *arguments: object, page: Path | None = None, times: int = 1) -> Cost:
        """Of `reviewlm` with these arguments."""
        return self.python(name, "-m", "reviewlm", *arguments, page=page, times=times)

    def python(self, name: str, *arguments: object, page: Path | None = None, times: int = 1) -> Cost:
        """The median of so many `times`. What the command printed is kept beside it."""
        if not (saved := self.folder / f"{name}.json").exists():
            print(f"{self.folder.name}: {name}", file=sys.stderr, flush=True)
            costs = [self._once(list(map(str, arguments)), self.folder / name, page) for _ in range(times)]
            saved.write_text(json.dumps(asdict(sorted(costs, key=lambda cost: cost.seconds)[times // 2])))
        return Cost(**json.loads(saved.read_text()))

    def _once(self, arguments: list[str], name: Path, page: Path | None) -> Cost:
        log, first_page, peak = name.with_suffix(".log"), 0.0, 0
        where = {"cwd": self.code, "env": os.environ | {"PYTHONPATH": str(self.code)}}
        with name.with_suffix(".out").open("wb") as printed, log.open("wb") as logged:
            started = time.perf_counter()
            process = psutil.Popen([sys.executable, *arguments], stdout=printed, stderr=logged, **where)
            while process.poll() is None:
                peak, seconds = max(peak, _memory(process)), time.perf_counter() - started
                first_page = first_page or seconds * bool(page and page.exists())
                time.sleep(min(0.5, 0.02 + seconds / 100))
        if process.returncode:
            raise SystemExit(f"A command has failed. See {log}.")
        return Cost(time.perf_counter() - started, peak / 1e9, first_page)


def _memory(process: psutil.Process) -> int:
    with suppress(psutil.Error):  # one has just ended
        return sum(one.memory_info().rss for one in (process, *process.children(recursive=True)))
    return 0
