"""Run the parts of the benchmark, print their tables, and put them into the docs."""

import argparse
import importlib
from pathlib import Path

from benchmarks.harness import Bench
from benchmarks.markdown import replace_block
from reviewlm.device import resolve

PARTS = {"cpu": ["training", "race", "sampling", "startup", "scale"], "cuda": ["training", "race", "sampling"]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("reviews", type=Path, help="cleaned reviews, one a line, as `reviewlm read` prints them")
    parser.add_argument("--parts", nargs="+", choices=PARTS["cpu"], help="(default: all that suit the device)")
    parser.add_argument("--device", default="auto", choices=["auto", *PARTS])
    parser.add_argument("--docs", type=Path, help="a page in which to replace each part's table")
    arguments = parser.parse_args()

    bench = Bench.load(arguments.reviews, resolve(arguments.device))
    for part in arguments.parts or PARTS[bench.device.type]:
        print(f"## {part}\n", flush=True)
        result = f"{importlib.import_module(f'benchmarks.{part}').run(bench)}\n\nMeasured on {bench.hardware()}."
        print(f"{result}\n", flush=True)
        if arguments.docs:
            replace_block(arguments.docs, f"{part} on {bench.device.type}", result)


if __name__ == "__main__":
    main()
