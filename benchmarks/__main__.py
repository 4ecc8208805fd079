"""Run the parts of the benchmark, print their tables, and renew those that the docs show."""

import argparse
import importlib
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import Bench, without_targets
from benchmarks.markdown import replace_block, table
from reviewlm.hardware.device import resolve

PARTS = {
    "cpu": ["commands", "writing", "sizes", "sampling", "training", "race", "scale"],
    "cuda": ["training", "race", "sampling"],
}
WRITERS = "writers"  # is about what a run writes, and not about speed


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("reviews", type=Path, help="cleaned reviews, one a line, as `reviewlm read` prints them")
    parser.add_argument("--data", default="movies", help="reviews for the jobs and commands; best a shop's")
    parser.add_argument("--parts", nargs="+", choices=[*PARTS["cpu"], WRITERS], help="(default: all that can run)")
    parser.add_argument("--run", type=Path, default=Path("reports/standard"), help="for writers: a run with fluent")
    parser.add_argument("--device", default="auto", choices=["auto", *PARTS])
    parser.add_argument("--docs", type=Path, help="a page in which to replace the tables that it has")
    arguments = parser.parse_args()

    bench = replace(Bench.load(arguments.reviews, resolve(arguments.device)), data=arguments.data)
    for part in arguments.parts or PARTS[bench.device.type] + [WRITERS] * (arguments.run / "models/fluent").exists():
        print(f"## {part}\n", flush=True)
        module = importlib.import_module(f"benchmarks.{part}")
        if part == WRITERS:
            print(module.compare(arguments.run, bench.scratch / arguments.run.resolve().name))
            continue
        print(text := f"{module.run(bench)}\n\nMeasured on {bench.hardware()}.", end="\n\n", flush=True)
        if arguments.docs:
            replace_block(arguments.docs, f"{part} on {bench.device.type}", without_targets(text))
    if bench.headlines:
        print("## summary", table(["", "Reached"], list(bench.headlines.items())), sep="\n\n")


if __name__ == "__main__":
    main()
