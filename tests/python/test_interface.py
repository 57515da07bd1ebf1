"""The package's names, defaults, stubs and manual agree with the library and the command."""

import ast
import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from conftest import command, python

import haarflow
from haarflow import _core, flow

DEFAULTS = _core.defaults()
COMMANDS = {
    "sweep": (haarflow.sweep, ["sweep", "job"]),
    "haar": (haarflow.haar, ["haar"]),
    "bounds": (haarflow.bounds, ["bounds"]),
    "scan": (haarflow.scan, ["scan"]),
    "analyze": (haarflow.analyze, ["analyze"]),
    "bench": (haarflow.bench, ["bench"]),
    "flow train": (flow.train, ["train", "checkpoint"]),
    "flow evaluate": (flow.evaluate, ["evaluate", "evaluation_files"]),
    "flow sample": (flow.sample, ["sample"]),
    "flow study": (flow.study, ["study", "train"]),
    "flow linear": (flow.linear, ["linear"]),
    "vi": (haarflow.vi, ["vi"]),
}


def plain(value):
    return tuple(value) if isinstance(value, list | np.ndarray) else value


@pytest.mark.parametrize("name", COMMANDS)
def test_defaults_are_the_librarys(name):
    function, structs = COMMANDS[name]
    ours = {key: parameter.default for key, parameter in inspect.signature(function).parameters.items()}
    theirs = {key: value for struct in ["device", *structs] for key, value in DEFAULTS[struct].items()}
    theirs |= {key: value for key, value in DEFAULTS["output"].items() if key in ours}
    if name == "flow study":
        theirs = {
            key: theirs[key]
            for key in theirs.keys() - {"depth", "network", "given", "weights", "kinds", "bounds", "period"}
        }
        theirs["coupling"] = "affine"
    if name == "flow train":
        theirs |= {key: theirs[key] or None for key in ("coupling", "network", "weights")}
    if name == "analyze":
        theirs["target"] = theirs["target"] or "auto"
    assert {key: ours[key] for key in theirs} == {key: plain(value) for key, value in theirs.items()}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_an_argument(name):
    parameters = inspect.signature(COMMANDS[name][0]).parameters
    arguments = set(parameters)
    if "options" in parameters:
        arguments |= set((flow.DataOptions if "flow" in name else haarflow.InputOptions).__annotations__)
    flags = {flag.replace("-", "_") for flag in re.findall(r"^ +--([a-z0-9-]+)", command(f"{name} --help"), re.M)}
    no_use = {"sweep": {"no_grouped"}, "bench": {"out", "force"}, "flow study": {"resume"}, "vi": {"seed"}}.get(
        name, set()
    )
    assert "seed" in flags
    assert flags - arguments <= {"json", "quiet", "config", "help", "version", "no_transpose", "no_whiten"} | no_use


def test_the_stub_declares_what_the_extension_has():
    stub = ast.parse((Path(haarflow.__file__).parent / "_core.pyi").read_text())
    declared = {node.name for node in stub.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    assert declared == {name for name in dir(_core) if not name.startswith("_")}


def test_the_manuals_examples_run():
    manual = "".join(
        (Path(__file__).parents[2] / "docs" / page).read_text()
        for page in ("python.md", "linalg.md", "haar.md", "blocks.md")
    )
    examples = re.findall(r"^```python\n(.*?)^```", manual, re.M | re.S)
    assert len(examples) > 4
    python("\n".join(examples))
    for name in [*haarflow.__all__, *flow.__all__]:
        assert not name.islower() or re.search(rf"\b{name}\b", manual), name
