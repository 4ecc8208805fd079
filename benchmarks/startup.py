"""The commands that should answer at once."""

import subprocess
import sys
from collections.abc import Callable

from benchmarks.harness import Bench
from benchmarks.markdown import table


def run(bench: Bench) -> str:
    (small := bench.scratch / "small.csv").write_text("stars,text\n" + "5,Works well. Would buy again.\n" * 100)
    commands = {
        "`reviewlm --help`": ["-m", "reviewlm", "--help"],
        "`reviewlm read` on 100 reviews": ["-m", "reviewlm", "read", str(small)],
        "`import torch`, for comparison": ["-c", "import torch"],
    }
    rates = bench.rates({name: _once(arguments) for name, arguments in commands.items()}, rounds=3)
    rows = []
    for name, arguments in commands.items():
        imported = [line.rpartition("|")[2].strip() for line in _python("-X", "importtime", *arguments).splitlines()]
        rows.append([name, f"{1 / rates[name]:.1f}", "yes" if "torch" in imported else "no"])
    return table(["", "Seconds", "Imports torch"], rows)


def _once(arguments: list[str]) -> Callable[[], float]:
    def contender() -> float:
        _python(*arguments)
        return 1

    return contender


def _python(*arguments: str) -> str:
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True).stderr
