"""The commands. Each imports what it needs when it runs, so that `--help` and `read` start quickly."""

import argparse
import importlib.metadata
import io
import json
import os
import shlex
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from reviewlm.errors import InputError, NotebookError
from reviewlm.settings import PRESETS, from_preset
from reviewlm.writer.request import DECODERS, Request

_SOURCES = "files of reviews, a folder, or movies, amazon or sst2"
_MANY: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}


def build(arguments: argparse.Namespace) -> None:
    from reviewlm.report.build import update

    named = {key: value for key in ("data", "vectors") if (value := getattr(arguments, key, None))}
    overrides, preset = _assignments(arguments.set) | named, getattr(arguments, "preset", None)
    if page := update(arguments.name, overrides, arguments.out, preset, arguments.notebooks):
        print(page)


def assign(arguments: argparse.Namespace) -> None:
    from reviewlm.data.reading import Origin
    from reviewlm.run.new_reviews import assigned
    from reviewlm.run.reader import Run

    origins: list[Origin] = []
    run = Run(arguments.run, device=arguments.device)
    blocks = assigned(run, _assignments(arguments.set) | {"data": arguments.paths}, origins)
    counts = [(len(rows), rows["unusual"].sum()) for rows in _as_csv(rows.round({"similarity": 3}) for rows in blocks)]
    for origin in origins:
        _note(str(origin))
    rows, unusual = map(sum, zip(*counts, strict=True))
    _note(f"{unusual:,} of {rows:,} rows ({unusual / rows:.1%}) are unusual: they fit no cluster, or have no text")
    if where := run.settings.get("where"):
        _note(f"Every row was assigned, though the clusters were found among the rows where {where}")


def synthesize(arguments: argparse.Namespace) -> None:
    from reviewlm.progress import text_bars
    from reviewlm.run.reader import Run

    run = Run(arguments.run, device=arguments.device)
    os.environ.update(text_bars())
    from reviewlm.run.synthetic import more_rows

    if (written := sum(map(len, _as_csv(more_rows(run, arguments.n, arguments.seed, arguments.device))))) < arguments.n:
        _note(f"{arguments.n - written:,} rows are left out, for no review of theirs was fit to share")


def restore(arguments: argparse.Namespace) -> None:
    from reviewlm.run import formats, manifest

    manifest.restore(folder := _path(arguments.run), arguments.copy)
    trained = ", ".join(formats.model_names(folder))
    print(f"{folder} has its earlier results again, with {trained or 'no model'}. The same command swaps them back.")
    if others := [copy for copy in manifest.copies(folder) if copy != arguments.copy]:
        print(f"For other results, name their copy after the run: {', '.join(others)}.")


def init(arguments: argparse.Namespace) -> None:
    from reviewlm.report import notebooks

    copied, kept = notebooks.copy_to(arguments.folder)
    left = f", and left {len(kept)} as they were" if kept else ""
    print(f"Copied {len(copied)} notebooks to {arguments.folder}{left}")
    print(f"To run them: reviewlm report --notebooks {shlex.quote(str(arguments.folder))}")


def read(arguments: argparse.Namespace) -> None:
    from reviewlm.data import prepare, roles

    settings = from_preset("standard", {"max_reviews": 0, **_assignments(arguments.set), "data": arguments.paths})
    corpus = prepare.load(settings)
    details = roles.Details(corpus.reviews)
    taken = details.roles(settings, settings.data) if arguments.details else None
    print(corpus.summary(), details.described(settings, settings.data), sep="\n", file=sys.stderr)
    if not taken:
        sys.stdout.writelines(text + "\n" for text in corpus.reviews["text"])
        return
    from reviewlm.report.tables import to_csv

    known = details.table(taken)
    rating = known["rating"].map("{:g}".format, na_action="ignore")
    known = known.assign(rating=rating, low=known["low"].astype("Int64"), date=known["date"].dt.strftime("%Y-%m-%d"))
    known.insert(0, "text", corpus.raw)
    sys.stdout.write(to_csv(known))


def generate(arguments: argparse.Namespace) -> None:
    from reviewlm.report.tables import to_csv
    from reviewlm.run.reader import Run
    from reviewlm.writer import rejection

    run, where = Run(arguments.run, device=arguments.device), _assignments(arguments.where, "--where", "COLUMN=VALUE")
    generator = run.generator(arguments.model)
    _note_device(arguments.device)
    _note_ids(clusters := arguments.cluster or ["all"], generator.cluster_names)
    options = {key: getattr(arguments, key) for key in Request.model_fields}
    options |= {} if arguments.n is None else {"n": arguments.n}
    written = Counter[int]()
    for reviews in generator.stream(clusters, prefix=arguments.prefix, where=where, **options):
        if arguments.format == "csv":
            sys.stdout.write(to_csv(reviews, header=not written))
        elif arguments.format == "jsonl":
            sys.stdout.write(_json_lines(reviews))
        else:
            for (cluster, name), group in reviews.groupby(["cluster", "cluster_name"], sort=False):
                if cluster not in written:
                    _note(f"cluster {cluster}: {name}")
                print(*group["text"].mask(group["copy"], "[copy] " + group["text"]), sep="\n", flush=True)
        written.update(reviews["cluster"])
    if written.total() < (asked := options.get("n", 0) * len(written) * len(arguments.prefix or [""])):
        _note(f"{arguments.decoder} found {written.total()} of the {asked} reviews asked for")
    if arguments.novel or arguments.verify or any(map(reviews.attrs.get, rejection.REASONS)):
        _note(rejection.summary(reviews.attrs))


def rename(arguments: argparse.Namespace) -> None:
    from reviewlm.run.reader import Run

    run = Run(arguments.run)
    _note_ids([arguments.cluster], run.clusters["name"])
    run.rename({arguments.cluster: arguments.name})
    print(*(f"{cluster}: {name}" for cluster, name in enumerate(run.clusters["name"])), sep="\n")


def score(arguments: argparse.Namespace) -> None:
    from reviewlm.run.reader import Run

    for text in arguments.texts:
        if not text.isalpha() and _is_file(text):
            raise InputError(
                f"{text} is a file, and score takes the reviews themselves. For a file, use `reviewlm assign`."
            )
    generator = Run(arguments.run, device=arguments.device).generator(arguments.model)
    _note_device(arguments.device)
    _note_ids(arguments.cluster or [], generator.cluster_names)
    sys.stdout.write(_json_lines(generator.score(arguments.texts, arguments.cluster, by_word=arguments.by_word)))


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
        goes_on = {"report", "lecture", "segments", "synthetic"} & set((argv or sys.argv[1:])[:1])
        print("\nreviewlm: Interrupted." + (" The same command goes on from here." if goes_on else ""), file=sys.stderr)
        return 130
    return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message.removeprefix('argument --set-all: ')}. See `{self.prog} --help`.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="reviewlm", description="Cluster reviews, and train an LSTM that writes new ones.")
    parser.add_argument("--version", action="version", version=f"reviewlm {importlib.metadata.version('reviewlm')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(function: object, name: str, summary: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        subparser.set_defaults(command=function, name=name)
        return subparser

    reporting = command(build, "report", "Run the notebooks that are out of date, and build report.html.")
    segmenting = command(build, "segments", "Build segments.html: what customers say, by rating, product and month.")
    imitating = command(build, "synthetic", "Write synthetic.csv, a stand-in for the reviews, and measure it.")
    for subparser in (building := [reporting, segmenting, imitating]):
        meaning = f"{_SOURCES} (default: the run's own, or movies)"
        subparser.add_argument("--data", **_MANY, metavar="PATH_OR_NAME", help=meaning)
        subparser.add_argument("--preset", choices=PRESETS, help="(default: standard)")
        subparser.add_argument("--out", metavar="DIR", help="the run folder (default: reports/PRESET)")

    teaching = command(build, "lecture", "Run the lecture's walkthrough: an LSTM with and without word vectors.")
    teaching.add_argument("--data", metavar="PATH_OR_NAME", help="sst2, its folder, or a file (default: movies:imdb)")
    teaching.add_argument("--vectors", metavar="PATH_OR_NAME", help="GloVe or word2vec (default: counted from data)")
    teaching.add_argument("--out", metavar="DIR", default="reports/lecture", help="(default: reports/lecture)")

    for subparser in (*building, teaching):
        subparser.add_argument("--notebooks", type=_path, metavar="DIR", help="run the copies that `init` made there")
    copying = command(init, "init", "Copy the notebooks into a folder, for editing. None there is overwritten.")
    copying.add_argument("folder", type=_path, metavar="DIR")

    reading = command(read, "read", "Print the cleaned reviews, one a line, and the counts on stderr.")
    reading.add_argument("--details", action="store_true", help="print CSV: text, rating, low, date and product")
    assigning = command(assign, "assign", "Print the rows of new files as CSV, each with its cluster.")
    assigning.add_argument("run", metavar="RUN", help="a run folder")
    for subparser in (reading, assigning):
        subparser.add_argument("paths", nargs="+", metavar="PATH", help=_SOURCES)
    for subparser in (*building, teaching, reading, assigning):
        subparser.add_argument("--set", **_MANY, metavar="KEY=VALUE", help="see docs/settings.md")
        # For make, which must not hand the < of a `where` to a shell.
        subparser.add_argument("--set-all", dest="set", type=_words, action="extend", help=argparse.SUPPRESS)

    writing = command(generate, "generate", "Write synthetic reviews with a trained model.")
    scoring = command(score, "score", "Print the log-likelihood and perplexity of texts, as JSON lines.")
    naming = command(rename, "rename", "Give a cluster a name of your own.")
    restoring = command(restore, "restore", "Bring back a model, a table or names that a run has discarded.")
    synthesizing = command(synthesize, "synthesize", "Print more rows like those of synthetic.csv.")
    for subparser in (writing, scoring, naming, restoring, synthesizing):
        subparser.add_argument("run", metavar="RUN", help="a run folder")
    restoring.add_argument("copy", nargs="?", default="discarded", metavar="COPY", help="(default: the latest)")
    for subparser in (writing, scoring):
        subparser.add_argument("--model", metavar="NAME", help="fluent, steered, wide... (default: the most readable)")
    for subparser in (writing, scoring, assigning, synthesizing):
        subparser.add_argument("--device", default="auto", help="cpu, cuda or cuda:N (default: a GPU if there is one)")

    naming.add_argument("cluster", metavar="ID|NAME", help="the cluster")
    naming.add_argument("name", metavar="NEW_NAME", help="its new name, in quotes")

    scoring.add_argument("texts", nargs="+", metavar="TEXT", help="a review, in quotes")
    scoring.add_argument("--cluster", action="append", metavar="ID|NAME|all", help="(default: the likeliest one)")
    scoring.add_argument("--by-word", action="store_true", help="a line for each word")

    writing.add_argument("--cluster", action="append", metavar="ID|NAME|all", help="(default: all)")
    writing.add_argument("-n", type=int, metavar="PER_CLUSTER", help="(default: 5; greedy has only one to give)")
    writing.add_argument("--where", **_MANY, metavar="COLUMN=VALUE", help="of the run's attributes")
    synthesizing.add_argument("-n", type=int, required=True, metavar="ROWS")
    for subparser in (writing, synthesizing):
        subparser.add_argument("--seed", type=int, default=0, metavar="N", help="(default: 0)")
    writing.add_argument("--prefix", action="append", default=[], metavar="TEXT", help="words to go on from")
    writing.add_argument("--decoder", choices=DECODERS, default="sample", help="(default: sample)")
    for flag, kind, value, meaning in [
        ("--guidance", float, "G", "how hard to steer; 1 is not at all (default: what the run chose)"),
        ("--top-k", int, "N", "sample among the N likeliest words; 0 for all"),
        ("--top-p", float, "P", "sample among the fewest words that have probability P together"),
        ("--temperature", float, "T", "below 1 samples more safely, above 1 more boldly"),
        ("--beam-width", int, "N", "hypotheses in a beam (default: 5); the cap of a variable one (default: 50)"),
        ("--beam-threshold", float, "NATS", "how far below the best a variable beam reaches (default: 3)"),
        ("--length-penalty", float, "A", "a beam ranks by log-likelihood / length^A (default: 0)"),
        ("--no-repeat", int, "N", "write no run of N words twice in a review"),
        ("--max-words", int, "N", "end a review after N new words; fluent finishes its sentence"),
    ]:
        writing.add_argument(flag, type=kind, metavar=value, help=meaning)
    writing.add_argument("--novel", action="store_true", help="give no review twice, and never a copy")
    writing.add_argument("--verify", action="store_true", help="give only what the judge puts in the cluster")
    writing.add_argument("--format", choices=["text", "jsonl", "csv"], default="text", help="(default: text)")
    return parser


def _as_csv(tables: Iterable[Any]) -> Iterator[Any]:
    """Print each as part of one table, and hand it on."""
    from reviewlm.report.tables import to_csv

    for number, table in enumerate(tables):
        print(to_csv(table, header=not number), end="", flush=True)
        yield table


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _words(line: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(line)
    raise argparse.ArgumentTypeError("SET has a quote mark that is not closed. Put a backslash before an apostrophe")


def _is_file(text: str) -> bool:
    with suppress(OSError, RuntimeError):  # what is too long or too odd to be a path
        return _path(text).is_file()
    return False


def _note(line: str) -> None:
    print("#", line, file=sys.stderr, flush=True)


def _note_device(setting: str) -> None:
    """Only where it is news: on a GPU, or beside one that cannot be used."""
    from reviewlm.hardware import device

    if (line := device.describe(setting)) != device.describe("cpu"):
        _note(line)


def _note_ids(clusters: Sequence[str], names: Iterable[str]) -> None:
    """With a `condition`, someone who gives 1 may well mean rating=1."""
    for name in names:
        if (value := name.rpartition("=")[2]).isdigit() and value in clusters:
            _note(f"{value} is read as a cluster's id. For that value, give {name}")


def _json_lines(table: Any) -> str:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in table.to_dict("records"))


def _assignments(pairs: Sequence[str], what: str = "the setting", form: str = "key=value") -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            quoted = form.replace("=", "='", 1) + " with spaces'"
            raise InputError(f"Cannot read {what} {pair!r}. Write it as {form}, or in quotes of its own: {quoted}")
    return dict(pair.split("=", 1) for pair in pairs)
