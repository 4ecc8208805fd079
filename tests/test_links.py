"""Whatever points to a page of the manual, or to a file from one, finds it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_resolves(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_every_page_that_the_code_names_exists():
    patterns = ["Makefile", "reviewlm/**/*.py", "benchmarks/*.py", "notebooks/*.ipynb", "notebooks/findings/*"]
    named = {
        (name, str(source.relative_to(ROOT)))
        for pattern in patterns
        for source in ROOT.glob(pattern)
        for name in re.findall(r"docs/[\w-]+\.md", source.read_text(encoding="utf-8"))
    }
    assert named and {(name, source) for name, source in named if not (ROOT / name).exists()} == set()
