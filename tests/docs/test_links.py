"""Every link in the docs, and every page that the code names, leads somewhere."""

import re

import pytest
from markdown_it import MarkdownIt

from tests.support.projects import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FILES_THAT_NAME_PAGES = [
    "harness/**/*",
    "repros/*.py",
    ".github/**/*",
    "action.yml",
    "matrix.yaml",
    "Makefile",
]


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors_of(page):
    """Return the anchors that GitHub gives to the page's headings."""
    tokens = parse(page)
    anchors = set()
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            heading = tokens[position + 1].content
            anchors.add(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-"))
    return anchors


def local_links_of(page):
    """Return the targets of the page's links and pictures, except those on the web."""
    links = []
    for token in parse(page):
        for child in token.children or []:
            link = child.attrs.get("href") or child.attrs.get("src")
            if link and not link.startswith(("http://", "https://")):
                links.append(link)
    return links


def resolves(link, page):
    """Return whether a link on this page leads to a file, and to a heading if it names one."""
    path, _, anchor = link.partition("#")
    target = page
    if path:
        target = page.parent / path
    if not target.exists():
        return False
    return not anchor or anchor in anchors_of(target)


def broken_links_of(page):
    return [link for link in local_links_of(page) if not resolves(link, page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert broken_links_of(page) == []


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `title`\n\n```sh\n# comment\n```\n\n[a](#a-title) [b](#comment) ![c](gone.png)\n")

    assert broken_links_of(page) == ["#comment", "gone.png"]


def test_the_readme_lists_every_page():
    listed_pages = {link.partition("#")[0] for link in local_links_of(ROOT / "README.md")}

    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= listed_pages


@pytest.mark.parametrize("pattern", FILES_THAT_NAME_PAGES)
def test_pages_named_in_the_code_exist(pattern):
    for path in ROOT.glob(pattern):
        if path.is_dir() or path.suffix == ".pyc":
            continue
        for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", path.read_text(errors="replace")):
            assert resolves(link, ROOT / "README.md"), f"{path} names {link}"
