"""Each job and command on a few reviews, on the usual number, and on ten times that, with no sample taken."""

from pathlib import Path

from benchmarks.commands import TEXT
from benchmarks.costs import Cost, Version
from benchmarks.exports import export
from benchmarks.harness import Bench, against
from benchmarks.markdown import table

SIZES = 300, 12_000, 120_000
JOBS = "segments", "synthetic", "report"


def run(bench: Bench) -> str:
    version = Version.present(bench.scratch)
    found = [costs(version, export(bench.data, size, bench.scratch), size) for size in SIZES]
    rows = []
    for name in found[0]:
        growth = against(found[2][name].seconds / found[1][name].seconds, 10, form="{:.1f}×", at_most=True)
        rows.append([name, *(f"{one[name].seconds:.1f} s, {one[name].gigabytes:.1f} GB" for one in found), growth])
    return table(["Reviews", *(f"{size:,}" for size in SIZES), "Growth over the last step"], rows)


def costs(version: Version, data: Path, size: int) -> dict[str, Cost]:
    """The shell and Python start a job by one function, so the smallest goes through Python, and the others do not."""
    found = {}
    for job in JOBS:
        name = f"{job}-{size}"
        code = f"import reviewlm; reviewlm.build_{job}({str(data)!r}, out={str(version.folder / name)!r})"
        arguments = job, "--data", data, *["--set", "max_reviews=0"] * (size > 12_000)
        found[f"`{job}`"] = version.python(name, "-c", code) if size == SIZES[0] else version.job(name, *arguments)
    run, jobs = (version.folder / f"{job}-{size}" for job in ("report", "synthetic"))
    texts = f"reviewlm.read_reviews({str(data)!r}, details=True)['text']"
    commands = {
        "read": (["read", data], f"read_reviews({str(data)!r})"),
        "assign": (["assign", run, data], f"Run({str(run)!r}).assign({texts})"),
        "generate": (["generate", run, "--cluster", 0], f"Run({str(run)!r}).generator().generate(0)"),
        "score": (["score", run, TEXT], f"Run({str(run)!r}).generator().score({TEXT!r})"),
        "synthesize": (["synthesize", jobs, "-n", 5], f"Run({str(jobs)!r}).synthesize(5)"),
    }
    for name, (typed, call) in commands.items():
        found[f"`{name}`, shell"] = version.shell(f"{name}-{size}", *typed)
        found[f"`{name}`, Python"] = version.python(f"{name}-{size}-python", "-c", f"import reviewlm; reviewlm.{call}")
    return found
