"""Copy what may be committed of a run: its settings and metrics, and perhaps its page or its figures and verdicts.

reports/example-rerun takes `--add page`, and reports/replication `--add figures`. Then run write_results.py.
"""

import argparse
import json
import shutil
from pathlib import Path

from bs4 import BeautifulSoup

from reviewlm import Run
from reviewlm.run import manifest
from reviewlm.text.cleaning import clean

# What the docs show of the replication. None quotes a review, as the tree of a beam search would.
WITHOUT_REVIEWS = [
    "figures/4-3-loss.png",
    "tables/claims.csv",
    "tables/training-wide.csv",
    "tables/training-narrow*.csv",
]


def page_without_sst2(run: Run) -> str:
    """The Rotten Tomatoes sentences of the default corpus are those of SST-2, which we know no licence to pass on."""
    if not set(run.settings["data"]) <= {"movies", "movies:imdb"}:
        raise SystemExit("A page quotes reviews, so only that of the default corpus is published.")
    withheld = set(run.reviews.query("source != 'imdb'")["text"])
    page = BeautifulSoup((run.path / manifest.PAGE).read_bytes(), "html.parser")
    for cell in page("td"):
        if clean(cell.text) in withheld:
            cell.string = "[a Rotten Tomatoes review, left out of this copy]"
    return str(page)


def without_folders(run: Run) -> str:
    """Its settings.json, less where the files lay."""
    text = (run.path / "settings.json").read_text(encoding="utf-8")
    for source in [*json.loads(text)["inputs"], run.settings.get("vectors", "")]:
        text = text.replace(json.dumps(source), json.dumps(Path(source).name))
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--add", choices=["page", "figures"])
    arguments = parser.parse_args()
    run, target = Run(arguments.run), arguments.target
    target.mkdir(parents=True, exist_ok=True)
    for pattern in ["metrics.json", *(WITHOUT_REVIEWS if arguments.add == "figures" else [])]:
        for path in run.path.glob(pattern):
            shutil.copy(path, target)
    (target / "settings.json").write_text(without_folders(run), encoding="utf-8")
    if arguments.add == "page":
        (target / manifest.PAGE).write_text(page_without_sst2(run), encoding="utf-8")


if __name__ == "__main__":
    main()
