"""The commands. Each gets the arguments that were given, and imports what it needs, so that `--help` is quick."""

import argparse
import gc
import importlib.metadata
import io
import json
import os
import select
import shlex
import stat
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import reviewlm
from reviewlm.errors import InputError, NotebookError
from reviewlm.hardware import process
from reviewlm.settings import PRESETS, from_preset

Strings = Sequence[str]

_BUILDS = {
    "report": "Run the notebooks that are out of date, and build report.html.",
    "studies": "Add steered, and the studies of decoding, steering and exposure bias, to a report.",
    "segments": "Build segments.html: what customers say, by rating, product and month.",
    "synthetic": "Write synthetic.csv, a stand-in for the reviews, and measure it.",
    "lecture": "Run the lecture's walkthrough: an LSTM with and without word vectors.",
}


def build(name: str, settings: Strings = (), **given: Any) -> None:
    from reviewlm.report.build import update

    out, preset, notebooks = (given.pop(key, None) for key in ("out", "preset", "notebooks"))
    if page := update(name, _assignments(settings) | given, out, preset, notebooks):
        print(page)


def init(folder: Path) -> None:
    """Copy the notebooks into a folder, for editing. None there is overwritten."""
    copied, kept = reviewlm.copy_notebooks(folder)
    print(f"Copied {len(copied)} notebooks to {folder}" + (f", and left {len(kept)} as they were" if kept else ""))
    print(f"To run them: reviewlm report --notebooks {shlex.quote(str(folder))}")


def read(paths: Strings, settings: Strings = (), details: bool = False) -> None:
    """Print the cleaned reviews, one a line, and the counts on stderr."""
    from_preset("standard", chosen := _assignments(settings))  # which refuses a key that is no setting, as details is
    first = [] if details else _opening(paths, chosen)
    table = reviewlm.read_reviews(*paths, details=details, **chosen)
    print(table.attrs["summary"], file=sys.stderr)
    if not details:
        sys.stdout.writelines(text + "\n" for text in table["text"].tolist()[len(first) :])
        return
    rating, day = table["rating"].map("{:g}".format, na_action="ignore"), table["date"].dt.strftime("%Y-%m-%d")
    _print_csv(table.assign(rating=rating, low=table["low"].astype("Int64"), date=day))


def assign(run: str, paths: Strings, settings: Strings = (), device: str = "auto") -> None:
    """Print the rows of new files as CSV, each with its cluster and themes."""
    import pandas as pd

    from reviewlm.run.new_reviews import assigned, changes

    opened, origins, rows, unusual = reviewlm.Run(run, device=device), list[Any](), 0, 0
    for block in assigned(opened, _assignments(settings) | {"data": paths}, origins, complaints := list[Any]()):
        _print_csv(block.round({"similarity": 3}), header=not rows)
        rows, unusual = rows + len(block), unusual + block["unusual"].sum()
    for origin in origins:
        _note(str(origin))
    _note(f"{unusual:,} of {rows:,} rows ({unusual / rows:.1%}) are unusual: they fit no cluster, or have no text")
    for sentence in changes(opened, pd.concat(complaints, ignore_index=True)) if complaints else ():
        _note(sentence)
    if where := opened.settings.get("where"):
        _note(f"Every row was assigned, though the clusters were found among the rows where {where}")


def generate(run: str, cluster: Strings = ("all",), where: Strings = (), format: str = "text", **options: Any) -> None:
    """Write synthetic reviews with a trained model."""
    from reviewlm.writer import rejection

    values, written = _assignments(where, "--where", "COLUMN=VALUE"), Counter[int]()
    model, device, preset = options.pop("model", None), options.pop("device", "auto"), options.pop("preset", None)
    generator = _generator(run, model, device, cluster, preset)
    for reviews in generator.stream(cluster, where=values, **options):
        if format == "csv":
            _print_csv(reviews, header=not written)
        elif format == "jsonl":
            _print_json_lines(reviews)
        else:
            for (number, name), group in reviews.groupby(["cluster", "cluster_name"], sort=False):
                if number not in written:
                    _note(f"cluster {number}: {name}")
                print(*group["text"].mask(group["copy"], "[copy] " + group["text"]), sep="\n", flush=True)
        written.update(reviews["cluster"])
    if written.total() < (asked := options.get("n", 0) * len(written) * len(options.get("prefix", [""]))):
        _note(f"{options.get('decoder', 'sample')} found {written.total()} of the {asked} reviews asked for")
    if options.keys() & {"novel", "verify"} or any(map(reviews.attrs.get, rejection.REASONS)):
        _note(rejection.summary(reviews.attrs))


def score(run: str, texts: Strings, model: str | None = None, device: str = "auto", **options: Any) -> None:
    """Print the log-likelihood and perplexity of texts, as JSON lines."""
    for text in texts:
        if not text.isalpha() and os.path.isfile(os.path.expanduser(text)):  # noqa: PTH111, PTH113 (any text will do)
            raise InputError(f"{text} is a file, and score takes the reviews themselves. Use `reviewlm assign`.")
    _print_json_lines(_generator(run, model, device, options.get("cluster", ())).score(texts, **options))


def synthesize(run: str, n: int, seed: int = 0, where: Strings = (), device: str = "auto") -> None:
    """Print more rows like those of synthetic.csv."""
    from reviewlm.progress import text_bars
    from reviewlm.run.synthetic import more_rows

    os.environ.update(text_bars())
    written, values = 0, _assignments(where, "--where", "COLUMN=VALUE")
    for number, block in enumerate(more_rows(reviewlm.Run(run, device=device), n, seed, values)):
        _print_csv(block, header=not number)
        written += len(block)
    if written < n:
        _note(f"{n - written:,} rows are left out, for no review of theirs was fit to share")


def rename(run: str, cluster: str, name: str) -> None:
    """Give a cluster a name of your own."""
    opened = reviewlm.Run(run)
    _note_ids([cluster], opened.clusters["name"])
    opened.rename({cluster: name})
    print(*(f"{number}: {name}" for number, name in enumerate(opened.clusters["name"])), sep="\n")


def theme(run: str, name: str, examples: Strings = ()) -> None:
    """Add a theme of complaint of your own, or rename, merge or drop those that were found."""
    taken = reviewlm.Run(run).set_theme(name, examples)
    for example in examples:
        was = "takes the place of the theme" if " ".join(example.split()) in taken else "has the example"
        print(f"{name!r}: {was} {example!r}")
    print(f"{'Saved' if examples else 'Dropped'} {name!r}. `reviewlm segments --out {shlex.quote(run)}` counts anew.")


def remove(run: str, model: str) -> None:
    """Take a model out of a run."""
    reviewlm.Run(run).remove(model)
    print(f"Removed {model}. `reviewlm restore {shlex.quote(run)}` brings it back.")
    print("The report's page has gone with it. To build another, give `reviewlm report` the models that are left.")


def restore(run: str, copy: str = "discarded") -> None:
    """Bring back a model, a table or names that a run has discarded."""
    from reviewlm.run import manifest
    from reviewlm.run.results import model_names

    manifest.restore(folder := _path(run), copy)
    trained = ", ".join(model_names(folder))
    print(f"{folder} has its earlier results again, with {trained or 'no model'}. The same command swaps them back.")
    if others := [other for other in manifest.copies(folder) if other != copy]:
        print(f"For other results, name their copy after the run: {', '.join(others)}.")


def script() -> NoReturn:
    """`main` as a process of its own."""
    process.tune()
    status = main()
    gc.freeze()  # or Python would go through every object of the libraries before it ends
    sys.exit(status)


def main(argv: Strings | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        given = vars(_parser().parse_args(argv))
        given.pop("command")(**given)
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
        goes_on = _BUILDS.keys() & (argv or sys.argv[1:])[:1]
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
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    sources = "files of reviews, a folder, or movies, amazon or sst2"
    shared: dict[str, dict[str, Any]] = {
        "run": {"metavar": "RUN", "help": "a run folder"},
        "paths": {"nargs": "+", "metavar": "PATH", "help": sources},
        "--set": {**many, "dest": "settings", "metavar": "KEY=VALUE", "help": "see docs/settings.md"},
        # For make, which must not hand the < of a `where` to a shell.
        "--set-all": {"action": "extend", "dest": "settings", "type": _words, "help": argparse.SUPPRESS},
        "--notebooks": {"type": _path, "metavar": "DIR", "help": "run the copies that `init` made there"},
        "--model": {"metavar": "NAME", "help": "fluent, steered, wide... (default: the most readable)"},
        "--device": {"help": "cpu, cuda or cuda:N (default: a GPU if there is one)"},
        "--where": {**many, "metavar": "COLUMN=VALUE", "help": "of the columns that were learnt, as in rating=1"},
        "--seed": {"type": int, "metavar": "N", "help": "(default: 0)"},
    }

    def command(function: Callable[..., None], *arguments: str, name: str = "") -> Callable[..., object]:
        """With these shared arguments. Gives the function that adds others."""
        summary = _BUILDS.get(name, function.__doc__)
        own = commands.add_parser(name or function.__name__, help=summary, description=summary, allow_abbrev=False)
        own.set_defaults(command=function)
        add = partial(own.add_argument, default=argparse.SUPPRESS)
        for argument in arguments:
            add(argument, **shared[argument])
        return add

    for name in ("report", "studies", "segments", "synthetic"):
        add = command(partial(build, name), "--set", "--set-all", "--notebooks", name=name)
        add("--data", **many, metavar="PATH_OR_NAME", help=f"{sources} (default: the run's own, or movies)")
        add("--preset", choices=PRESETS, help="(default: standard)")
        add("--out", metavar="DIR", help="the run folder (default: reports/PRESET)")

    add = command(partial(build, "lecture"), "--set", "--set-all", "--notebooks", name="lecture")
    add("--data", metavar="PATH_OR_NAME", help="sst2, its folder, or a file (default: movies:imdb)")
    add("--vectors", metavar="PATH_OR_NAME", help="GloVe or word2vec (default: counted from data)")
    add("--out", metavar="DIR", help="(default: reports/lecture)")

    command(init)("folder", type=_path, metavar="DIR")

    add = command(read, "paths", "--set", "--set-all")
    add("--details", action="store_true", help="print CSV: text, rating, low, date and product")

    command(assign, "run", "paths", "--set", "--set-all", "--device")

    add = command(generate, "run", "--model", "--device", "--seed", "--where")
    add("--cluster", action="append", metavar="ID|NAME|all", help="(default: all)")
    add("-n", type=int, metavar="PER_CLUSTER", help="(default: 5; greedy has only one to give)")
    add("--prefix", action="append", metavar="TEXT", help="words to go on from")
    add("--decoder", metavar="NAME", help="sample, greedy, beam, variable-beam... (default: sample)")
    add("--guidance", type=float, metavar="G", help="how hard to steer; 1 is not at all (default: what the run chose)")
    add("--preset", choices=PRESETS, help="fluent takes its backbone and drafts; best is slow, and reads best")
    add("--drafts", type=int, metavar="N", help="that fluent writes for each review (default: the run's, usually 3)")
    add("--top-k", type=int, metavar="N", help="sample among the N likeliest words; 0 for all")
    add("--top-p", type=float, metavar="P", help="sample among the fewest words that have probability P together")
    add("--temperature", type=float, metavar="T", help="below 1 samples more safely, above 1 more boldly")
    add("--beam-width", type=int, metavar="N", help="hypotheses in a beam (default: 5; at most 50 in a variable one)")
    add("--beam-threshold", type=float, metavar="NATS", help="a variable beam's reach below the best (default: 3)")
    add("--length-penalty", type=float, metavar="A", help="a beam ranks by log-likelihood / length^A (default: 0)")
    add("--no-repeat", type=int, metavar="N", help="write no run of N words twice in a review")
    add("--max-words", type=int, metavar="N", help="end a review after N new words; fluent finishes its sentence")
    add("--novel", action="store_true", help="give no review twice, and never a copy")
    add("--verify", action="store_true", help="give only what the judge puts in the cluster")
    add("--format", choices=["text", "jsonl", "csv"], help="(default: text)")

    add = command(score, "run", "--model", "--device")
    add("texts", nargs="+", metavar="TEXT", help="a review, in quotes")
    add("--cluster", action="append", metavar="ID|NAME|all", help="(default: the likeliest one)")
    add("--by-word", action="store_true", help="a line for each word")

    command(synthesize, "run", "--device", "--seed", "--where")("-n", type=int, required=True, metavar="ROWS")

    add = command(rename, "run")
    add("cluster", metavar="ID|NAME", help="the cluster")
    add("name", metavar="NEW_NAME", help="its new name, in quotes")

    add = command(theme, "run")
    add("name", metavar="NAME", help="its name, in quotes")
    add("examples", nargs="*", metavar="EXAMPLE", help="a sentence, or a theme's present name; none drops the theme")

    command(remove, "run")("model", metavar="MODEL", help="its name")
    command(restore, "run")("copy", nargs="?", metavar="COPY", help="(default: the latest)")
    return parser


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _words(line: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(line)
    raise argparse.ArgumentTypeError("SET has a quote mark that is not closed. Put a backslash before an apostrophe")


def _assignments(pairs: Strings, what: str = "the setting", form: str = "key=value") -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            quoted = form.replace("=", "='", 1) + " with spaces'"
            raise InputError(f"Cannot read {what} {pair!r}. Write it as {form}, or in quotes of its own: {quoted}")
    return dict(pair.split("=", 1) for pair in pairs)


def _opening(paths: Strings, settings: dict[str, str]) -> list[str]:
    """Into a pipe, the first reviews go at once. A reader such as `head` may want no more."""
    from reviewlm.data.preview import opening

    if sys.stdout is not sys.__stdout__ or not (hasattr(select, "poll") and stat.S_ISFIFO(os.fstat(1).st_mode)):
        return []
    texts, columns = opening(*paths, **settings)
    with suppress(BrokenPipeError):
        print("".join(text + "\n" for text in texts), end="", flush=True)
    (closing := select.poll()).register(1, select.POLLERR)
    if texts and closing.poll(100):
        print(f"Only the first rows were read: {columns}", file=sys.stderr)
        raise BrokenPipeError
    return texts


def _generator(run: str, model: str | None, device: str, clusters: Strings, preset: str | None = None) -> Any:
    """It names the device only where that is news: on a GPU, or beside one that cannot be used."""
    from reviewlm.hardware.device import describe

    generator = reviewlm.Run(run, device=device).generator(model, preset=preset)
    if describe(device) != describe("cpu"):
        _note(describe(device))
    _note_ids(clusters, generator.cluster_names)
    return generator


def _note_ids(clusters: Strings, names: Iterable[str]) -> None:
    """With a `condition`, someone who gives 1 may well mean rating=1."""
    for name in names:
        if (value := name.rpartition("=")[2]).isdigit() and value in clusters:
            _note(f"{value} is read as a cluster's id. For that value, give {name}")


def _note(line: str) -> None:
    print("#", line, file=sys.stderr, flush=True)


def _print_csv(table: Any, header: bool = True) -> None:
    from reviewlm.report.tables import to_csv

    print(to_csv(table, header=header), end="", flush=True)


def _print_json_lines(table: Any) -> None:
    sys.stdout.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in table.to_dict("records"))
