"""The jobs and commands from the shell, beside those of the last release."""

import shutil
from collections.abc import Callable

from benchmarks.costs import RELEASE, Cost, Version
from benchmarks.exports import export
from benchmarks.harness import Bench, against
from benchmarks.markdown import table
from reviewlm import pretrained
from reviewlm.networks import llama
from reviewlm.settings import Settings

TEXT = "A warm and funny film, though the ending drags on for too long."
LABELS = {  # each with its target
    "report": ("`make report`", 0.3),
    "first page": ("Its first page, over the whole of the release's", 0.08),
    "studies": ("`make report`, and then `make studies`", 0.55),
    "synthetic": ("`make synthetic`, 1,000 rows from 12,000 reviews", 0.3),
    "segments": ("`make segments`, 12,000 reviews", 0.6),
    "generate": ("`generate`, one review by `fluent`", 0.4),
    "score": ("`score`, one text in every cluster", 0.4),
    "assign": ("`assign`, ten rows", 0.4),
    "read": ("`read`, a million rows", 0.4),
}


def run(bench: Bench) -> str:
    _download_models()
    versions, old, new = (Version.released(bench.scratch), present := Version.present(bench.scratch)), {}, {}
    if not present.has("report"):  # a newcomer's first one rounds the backbone's weights too
        shutil.rmtree(llama.KEPT, ignore_errors=True)
    for name, cost in commands(bench).items():  # each straight after its peer
        old[name], new[name] = map(cost, versions)
        if name == "report":
            old["studies"], new["studies"] = old[name], with_studies(present, new[name])
            old["first page"], new["first page"] = old[name], Cost(new[name].first_page, 0)
    rows = []
    for name, (label, target) in LABELS.items():
        then, now = old[name], new[name]
        bench.headlines[label] = ratio = against(now.seconds / then.seconds, target, at_most=True)
        peak = against(now.gigabytes, 4 if name == "report" else None, form="{:.1f}", at_most=True)
        memory = [f"{then.gigabytes:.1f}", peak] if now.gigabytes else ["", ""]
        rows.append([label, f"{then.seconds:.1f}", f"{now.seconds:.1f}", ratio, *memory])
    return table(["", f"Seconds at {RELEASE}", "Now", "Ratio", f"GB at {RELEASE}", "Now"], rows)


def commands(bench: Bench) -> dict[str, Callable[[Version], Cost]]:
    """The report is the default one, of film reviews, and the commands use its run. The others read `bench.data`."""
    few, usual, many = (export(bench.data, size, bench.scratch) for size in (10, 12_000, 1_000_000))

    def on_films(name: str, *arguments: object) -> Callable[[Version], Cost]:
        return lambda version: version.shell(name, name, version.folder / "report", *arguments, times=3)

    return {
        "report": lambda version: version.job("report", "report"),
        "generate": on_films("generate", "--model", "fluent", "--cluster", 0, "-n", 1),
        "score": on_films("score", "--model", "fluent", TEXT),
        "assign": on_films("assign", few),
        "segments": lambda version: version.job("segments", "segments", "--data", usual),
        "read": lambda version: version.shell("read", "read", many),
        "synthetic": lambda version: version.job("synthetic", "synthetic", "--data", usual),
    }


def with_studies(present: Version, report: Cost) -> Cost:
    """They are added to a copy of its report."""
    if not present.has("studies"):
        shutil.rmtree(present.folder / "studies", ignore_errors=True)
        shutil.copytree(present.folder / "report", present.folder / "studies")
    more = present.shell("studies", "studies", "--out", present.folder / "studies")
    return Cost(report.seconds + more.seconds, max(report.gigabytes, more.gigabytes))


def _download_models() -> None:
    from huggingface_hub import snapshot_download

    for key in ("backbone", "fluency_model", "detector_model", "name_model", "embedder"):
        with pretrained.loading(key, name := Settings.model_fields[key].default):
            snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"])
