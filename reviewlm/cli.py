"""The commands. Each imports what it needs when it runs, so that `--help` and `read` start quickly."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from reviewlm.errors import InputError, NotebookError
from reviewlm.settings import PRESETS, from_preset


def report(arguments: argparse.Namespace) -> None:
    overrides: dict[str, object] = {**_assignments(arguments.set)}
    if arguments.data:
        overrides["data"] = arguments.data
    settings = from_preset(arguments.preset, overrides)
    folder = Path(arguments.out or f"reports/{arguments.preset}").expanduser()
    if "TORCHELASTIC_RUN_ID" not in os.environ:  # which torchrun sets
        from reviewlm.report import pipeline

        print(pipeline.build_report(settings, folder))
    else:
        from reviewlm.report import distributed

        if page := distributed.build_report(settings, folder):
            print(page)


def read(arguments: argparse.Namespace) -> None:
    from reviewlm.corpus.prepare import load

    corpus = load(from_preset("standard", {"max_reviews": 0, **_assignments(arguments.set), "data": arguments.paths}))
    print(corpus.summary(), file=sys.stderr)
    sys.stdout.writelines(text + "\n" for text in corpus.reviews["text"])


def generate(arguments: argparse.Namespace) -> None:
    from reviewlm.report.tables import to_csv
    from reviewlm.run.reader import Run

    generator = Run(arguments.run).generator(arguments.model)
    reviews = generator.generate(
        arguments.cluster, arguments.n, seed=arguments.seed, top_k=arguments.top_k, temperature=arguments.temperature
    )
    if arguments.format == "csv":
        sys.stdout.write(to_csv(reviews))
    elif arguments.format == "jsonl":
        sys.stdout.write(reviews.to_json(orient="records", lines=True, force_ascii=False))
    else:
        for (cluster, name), group in reviews.groupby(["cluster", "cluster_name"]):
            print(f"# cluster {cluster}: {name}", file=sys.stderr, flush=True)
            print(*group["text"], sep="\n", flush=True)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        arguments = _parser().parse_args(argv)
        arguments.command(arguments)
        sys.stdout.flush()
    except (InputError, NotebookError) as error:
        print("reviewlm:", " ".join(str(error).splitlines()), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        print(f"reviewlm: {error}. Check the path, its permissions and the free space.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        logging.getLogger("asyncio").disabled = True  # or the abandoned cell reports that its kernel died
        print("\nreviewlm: Interrupted. Finished stages are kept; the same command goes on.", file=sys.stderr)
        return 130
    return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="reviewlm", description="Cluster reviews, and train an LSTM that writes new ones.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(function: object, name: str, summary: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        subparser.set_defaults(command=function)
        return subparser

    reporting = command(report, "report", "Run the notebooks that are out of date, and build report.html.")
    reporting.add_argument(
        "--data", nargs="+", action="extend", metavar="PATH_OR_NAME", help="CSV or JSON-lines files (default: movies)"
    )
    reporting.add_argument("--preset", choices=PRESETS, default="standard", help="(default: standard)")
    reporting.add_argument("--out", metavar="DIR", help="the run folder (default: reports/PRESET)")

    reading = command(read, "read", "Print the cleaned reviews, one a line, and the counts on stderr.")
    reading.add_argument("paths", nargs="+", metavar="PATH", help="a CSV or JSON-lines file, or movies")
    for subparser in (reporting, reading):
        subparser.add_argument(
            "--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="see docs/settings.md"
        )

    writing = command(generate, "generate", "Write synthetic reviews with a trained model.")
    writing.add_argument("run", metavar="RUN", help="a run folder")
    writing.add_argument("--model", metavar="NAME", help="wide, narrow or narrow-zero (default: the first trained)")
    writing.add_argument("--cluster", default="all", metavar="ID|NAME|all", help="(default: all)")
    writing.add_argument("-n", type=int, default=5, metavar="PER_CLUSTER", help="(default: 5)")
    writing.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    writing.add_argument("--top-k", type=int, metavar="N", help="sample among the N likeliest words; 0 for all")
    writing.add_argument("--temperature", type=float, metavar="T", help="below 1 is safer, above 1 is bolder")
    writing.add_argument("--format", choices=["text", "jsonl", "csv"], default="text", help="(default: text)")
    return parser


def _assignments(pairs: Sequence[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise InputError(f"Cannot read the setting {pair!r}. Write it as key=value.")
    return dict(pair.split("=", 1) for pair in pairs)
