"""The manual says of a card what its record does, and scripts/gpu-check notices a card that is wrong."""

import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import PROGRAM

ROOT = Path(__file__).parents[2]
MANUAL = runpy.run_path(str(ROOT / "scripts/gpu/manual.py"))


def stale_pages(docs):
    return [page.name for page, text in MANUAL["pages"](docs).items() if page.read_text() != text]


def edited_docs(folder, name, pattern, replacement):
    for each in ("cuda.md", "performance.md", "gpu-record.json"):
        shutil.copy(ROOT / "docs" / each, folder)
    (folder / name).write_text(re.sub(pattern, replacement, (folder / name).read_text()))
    return folder


def test_the_manual_follows_the_record():
    assert stale_pages(ROOT / "docs") == [], "run scripts/gpu/manual.py"


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "stale"),
    [
        ("gpu-record.json", '"steps_per_second": ', r"\g<0>9", "performance.md"),
        ("gpu-record.json", '"result": "passed"', '"result": "failed"', "cuda.md"),
        ("performance.md", r"\| O\(48\) \|", "| O(49) |", "performance.md"),
    ],
)
def test_a_difference_is_noticed(tmp_path, name, pattern, replacement, stale):
    assert stale_pages(edited_docs(tmp_path, name, pattern, replacement)) == [stale]


def test_a_rehearsal_is_refused(tmp_path):
    with pytest.raises(ValueError, match="rehearsal"):
        stale_pages(edited_docs(tmp_path, "gpu-record.json", '"rehearsal": false', '"rehearsal": true'))


def test_the_manual_has_a_row_for_each_stage():
    stages = re.search(r"all_stages=\((.*)\)", (ROOT / "scripts/gpu-check").read_text())[1].split()
    assert stages == list(MANUAL["STAGES"])


@pytest.mark.parametrize(
    ("card", "status", "last_line"),
    [
        ("vmax=1000.0000000001", 0, "agrees"),
        ("vmax=1000.01", 1, "differs"),
        ("echo 'haarflow: warning: falling back' >&2", 1, "a warning is a failure"),
    ],
)
def test_a_stage_fails_if_the_card_differs_or_falls_back(tmp_path, card, status, last_line):
    """The CPU stands in for the card, with slightly other inputs."""
    for folder in ("scripts/gpu", "build"):
        (tmp_path / folder).mkdir(parents=True)
    stage = shutil.copy(ROOT / "scripts/gpu/stage", tmp_path / "scripts/gpu")
    program = tmp_path / "build/haarflow"
    program.write_text(
        f'#!/usr/bin/env bash\nvmax=1000\n[[ $* != *"backend cuda"* ]] || {card}\n'
        f'exec "{PROGRAM}" "${{@/#cuda/cpu}}" --vary 2 --rotations 2 --vmax $vmax\n'
    )
    program.chmod(0o755)
    done = subprocess.run([stage, "command", "cuda", tmp_path], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == status and last_line in done.stdout.decode().splitlines()[-1], done.stdout
