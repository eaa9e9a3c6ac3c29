"""Links between the Markdown files, and the pages that the sources name, all lead somewhere."""

import re

from harness import ROOT, execute


def tracked(*arguments):
    return [ROOT / name for name in execute("git", "-C", ROOT, *arguments).stdout.splitlines()]


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [target for target in targets if "://" not in target]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(source, folder, link):
    name, _, anchor = link.partition("#")
    target = folder / name if name else source
    return target.exists() and (not anchor or anchor in anchors(target))


def test_links_in_markdown():
    found = [(page, link) for page in tracked("ls-files", "*.md") for link in links(page)]
    assert found
    assert [f"{page}: {link}" for page, link in found if not leads_somewhere(page, page.parent, link)] == []


def test_pages_that_the_sources_name():
    files = tracked("grep", "-lI", "docs/")
    pattern = r"(?<![\w-])docs/[\w/-]+\.(?:md|svg)(?:#[\w-]+)?"
    found = [(file, path) for file in files for path in re.findall(pattern, file.read_text())]
    assert found
    assert [f"{file}: {path}" for file, path in found if not leads_somewhere(file, ROOT, path)] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert {index.parent / link for link in links(index)} >= set(index.parent.glob("*/*.md"))
