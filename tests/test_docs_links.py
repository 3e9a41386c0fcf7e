"""Every link in the docs, and every page that the source names, leads somewhere."""

import re
from pathlib import Path

from tests.support.manual import sections

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


def exists(start, link):
    name, _, anchor = link.partition("#")
    target = start.parent / name if name else start
    return target.exists() and (not anchor or anchor in sections(target.read_text()))


def links(page):
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text())


def test_every_link_and_anchor_exists():
    found = [(page, link) for page in PAGES for link in links(page)]
    assert len(found) > 100
    assert [(page.name, link) for page, link in found if not exists(page, link)] == []


def test_every_page_that_the_source_names_exists():
    files = [file for folder in ("src", "benchmarks", "dags") for file in (ROOT / folder).rglob("*.py")]
    named = {link for file in files for link in re.findall(r"docs/\w+\.md(?:#[\w-]+)?", file.read_text())}
    assert named
    assert [link for link in named if not exists(ROOT / "README.md", link)] == []
