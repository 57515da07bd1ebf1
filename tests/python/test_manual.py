"""The manual's recipes run as written, and its links and paths lead somewhere."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import PROGRAM, python

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_recipes_run_in_order_without_a_warning(monkeypatch):
    monkeypatch.setenv("PATH", str(PROGRAM.parent), prepend=os.pathsep)
    blocks = BLOCK.findall((ROOT / "docs/recipes.md").read_text())
    assert {language for language, _ in blocks} == {"sh", "python"}  # Any other would go untested.
    for language, code in blocks:
        if language == "python":
            python(code)
        else:
            done = subprocess.run(["sh", "-eu", "-c", code], capture_output=True, text=True, timeout=120)
            assert done.returncode == 0 and "warning" not in done.stderr, code + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_exist(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
    for path in re.findall(r"`((?:bench|cmake|docs|host|include|kernels|scripts|tests)/[\w./*-]*)", prose(page)):
        assert any(ROOT.glob(path.rstrip("/"))), path
