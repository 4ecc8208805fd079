"""Copy what may be committed of a run: its settings and metrics, and perhaps its page or its figures and verdicts."""

import argparse
import shutil
from pathlib import Path

from bs4 import BeautifulSoup

from reviewlm import Run
from reviewlm.run import manifest
from reviewlm.text.cleaning import clean

# Those that quote no review. The tree of a beam search, for one, does.
WITHOUT_REVIEWS = ["figures/4-[345]-*.png", "figures/easy-clusters.png", "tables/claims.csv", "tables/departures.csv"]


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--add", choices=["page", "figures"])
    arguments = parser.parse_args()
    run, target = Run(arguments.run), arguments.target
    target.mkdir(parents=True, exist_ok=True)
    for pattern in ["settings.json", "metrics.json", *(WITHOUT_REVIEWS if arguments.add == "figures" else [])]:
        for path in run.path.glob(pattern):
            shutil.copy(path, target)
    if arguments.add == "page":
        (target / manifest.PAGE).write_text(page_without_sst2(run), encoding="utf-8")


if __name__ == "__main__":
    main()
