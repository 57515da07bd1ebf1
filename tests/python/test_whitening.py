"""sweep, haar, bounds, scan, analyze, report, bench and devices give what the command gives."""

import json
import os
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import assert_is_file, assert_same_bits, command, covariances, samples

import haarflow

SPECTRA = np.random.default_rng(0).uniform(0.1, 10, (5, 8))


@pytest.mark.parametrize("out", [None, "ours"])
@pytest.mark.parametrize(
    ("name", "values", "options", "flags"),
    [
        ("spectra", SPECTRA, {}, ""),
        ("spectra", SPECTRA[0], {"seed": 2**64 - 1, "noise": 0.5}, f"--seed {2**64 - 1} --noise 0.5"),
        ("spectra", SPECTRA, {"group": "permutation", "stop": 1e-2}, "--group permutation --stop 1e-2"),
        ("covariance", covariances(dtype=complex), {"group": "unitary", "active": 2}, "--group unitary --active 2"),
        ("data", samples(), {"independent": True, "drop": [2]}, "--independent --drop 2"),
    ],
)
def test_sweep_has_the_bits_of_the_command(name, values, options, flags, out):
    np.save("x.npy", values)
    command(f"sweep --{name} x.npy {flags} --keep-covariances 3,1 --no-figures --out run")
    result = haarflow.sweep(**{name: values}, **options, keep_covariances=(3, 1), out=out, no_figures=True)
    assert_same_bits(result.trajectories, np.load("run/trajectories.npy"))
    assert_same_bits(result.covariances, np.load("run/covariances.npy"))
    assert_is_file(result.layers, "run/layers.csv")
    assert_is_file(result.inputs, "run/inputs.csv", rtol=1e-14)
    assert result.steps == json.loads(Path("run/run.json").read_text())["steps"]
    assert sorted(os.listdir()) == sorted(["run", "x.npy"] + [out] * bool(out))
    assert result.folder == (out and Path(out))


def test_families_and_bounds():
    flags = "--family uniform halves --dim 6 --vary 3 --seed 4"
    options = {"family": ["uniform", "halves"], "dim": 6, "vary": 3, "seed": 4}
    command(f"bounds {flags} --out theirs.csv")
    assert_is_file(haarflow.bounds(**options, out="ours.csv"), "theirs.csv")
    assert Path("ours.csv").read_text() == Path("theirs.csv").read_text()
    assert_is_file(haarflow.sweep(**options).bounds, "theirs.csv")
    assert haarflow.sweep(**options, no_bounds=True).bounds is None


@pytest.mark.parametrize("group", ["orthogonal", "unitary", "special-orthogonal", "permutation"])
def test_haar_and_its_replay(group):
    command(f"haar --dim 8 --count 3 --layers 2 --group {group} --seed 5 --out q.npy")
    q = haarflow.haar(8, 3, layers=2, group=group, seed=5)
    assert_same_bits(q, np.load("q.npy"))
    assert_same_bits(haarflow.haar(8, 3, group=group, seed=5, out="first.npy"), q[0])
    command("sweep --dim 8 --vary 2 --rotation-file q.npy --no-figures --out run")
    assert_same_bits(haarflow.sweep(dim=8, vary=2, rotation_file=q).trajectories, np.load("run/trajectories.npy"))
    with pytest.warns(haarflow.HaarflowWarning, match="sets 2 layers and 3 rotations"):
        haarflow.sweep(dim=8, vary=2, rotation_file="q.npy", layers=9)


def test_scan_and_report():
    command("scan --shape x2 --dim 6 --scales 4 --rotations 9 --no-figures --out run")
    result = haarflow.scan(shape="x2", dim=6, scales=4, rotations=9, out="ours", no_figures=True)
    assert_is_file(result.rows, "run/scan.csv")
    assert result.spectra.shape == (4, 6)
    files = haarflow.report(result.folder)
    assert files[-1] == Path("ours/report.html")
    assert all(file.is_file() for file in files)


def test_analyze():
    x = samples()
    np.save("x.npy", x)
    record = json.loads(command("analyze --data x.npy --export theirs.npz --no-figures --out run --json"))
    for result in (haarflow.analyze(x), haarflow.analyze("x.npy", export="ours.npz")):
        assert_is_file(result.layers, "run/depth.csv")
        for key in ("dim", "samples", "condition", "target", "s_floor", "s", "s_mean", "s_diagonal", "s_correlation"):
            assert getattr(result, key) == record[key]
        assert all(getattr(result.blocks, key) == value for key, value in record["blocks"].items())
        assert result.folder is None
    assert_same_bits(np.load("ours.npz")["matrix"], np.load("theirs.npz")["matrix"])


def test_data_frames_keep_their_names_and_their_bits():
    x = samples(dim=5).astype(np.float32).astype(np.float64) * 2.0 ** np.array([0, 70, -70, 0, 0])
    frame = pd.DataFrame(x, columns=["# a", 'b, "c"', "7", "größe", "id"], index=np.arange(len(x))[::-1])
    frame = frame.astype({"# a": np.float32, "größe": "Float64"})
    frame.insert(0, "zip", [f"{row:05}" for row in range(len(x))])
    frame.iloc[3, 4] = pd.NA
    with pytest.warns(haarflow.HaarflowWarning) as warned:
        result = haarflow.analyze(frame, drop="id", standardize=True)
    messages = "\n".join(str(warning.message) for warning in warned)
    assert "'zip'" in messages and "'größe'" in messages and "`data`" in messages
    assert {warning.filename for warning in warned} == {__file__}
    expected = haarflow.analyze(np.delete(x, 3, 0)[:, :4], standardize=True)
    assert (result.samples, result.s) == (len(x) - 1, expected.s)
    assert haarflow.analyze(pd.DataFrame(samples())).s == haarflow.analyze(samples()).s
    with pytest.warns(haarflow.HaarflowWarning, match="`drop` 1 is taken as a number from 1"):
        assert haarflow.analyze(pd.DataFrame(samples()), drop=1).s == haarflow.analyze(samples()[:, 1:]).s
    covariance = pd.DataFrame(samples(), columns=list("abcd")).cov()
    assert haarflow.analyze(covariance=covariance).s == haarflow.analyze(covariance=covariance.to_numpy()).s


def test_any_layout_of_an_input():
    expected = haarflow.sweep(spectra=SPECTRA, layers=2).trajectories
    for x in (SPECTRA.tolist(), np.asfortranarray(SPECTRA), SPECTRA.astype(">f8"), SPECTRA.astype(np.longdouble)):
        assert_same_bits(haarflow.sweep(spectra=x, layers=2).trajectories, expected)


def test_results_pickle_and_print_briefly():
    result = haarflow.sweep(spectra=SPECTRA, out="run", no_figures=True)
    copy = pickle.loads(pickle.dumps(result))
    assert_same_bits(copy.trajectories, result.trajectories)
    assert_is_file(copy.layers, "run/layers.csv")
    assert repr(copy) == repr(result)
    assert len(repr(result)) < 400 and len(repr(result.layers)) < 400
    result.trajectories[:] = 0
    assert_same_bits(np.load("run/trajectories.npy"), copy.trajectories)


def test_nothing_is_overwritten_without_force():
    first = haarflow.sweep(spectra=SPECTRA, out="run", no_figures=True)
    with pytest.raises(haarflow.InvalidArgument, match="`force`"):
        haarflow.sweep(spectra=SPECTRA, out="run", no_figures=True)
    second = haarflow.sweep(spectra=SPECTRA, seed=1, out="run", no_figures=True, force=True)
    assert_same_bits(first.trajectories, haarflow.sweep(spectra=SPECTRA).trajectories)
    assert_same_bits(second.trajectories, np.load("run/trajectories.npy"))


def test_bench_and_devices():
    assert [device.backend for device in haarflow.devices()] == [
        device["backend"] for device in json.loads(command("devices --json"))["devices"]
    ]
    result = haarflow.bench(dim=4, seconds=0.01, backend="cpu")
    assert (result.backend, list(result.rows["dim"]), list(result.rows["group"])) == ("cpu", [4], ["orthogonal"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"layers": 0}, "`layers` is 0"),
        ({"layers": 2.5}, "`layers` is 2.5"),
        ({"layers": True}, "`layers` is True"),
        ({"rotations": 10**30}, "`rotations` is 1"),
        ({"seed": -1}, "`seed` is -1"),
        ({"stop": "0.1"}, "`stop` is '0.1'"),
        ({"independent": "no"}, "`independent` is 'no'"),
        ({"group": "O"}, "`group` is 'O'"),
        ({"backend": "gpu"}, "`backend` is 'gpu'"),
        ({"threads": -1}, "`threads` is -1"),
        ({"keep_covariances": "1,2"}, "`keep_covariances` is '1,2'"),
        ({"out": "a\0b"}, "`out` is"),
        ({"out": ""}, "`out` is ''"),
        ({"progress": True}, "`progress` must"),
        ({"noise": 1}, "`noise` needs an input"),
        ({"spectra": SPECTRA, "dim": 8}, "`dim` sets up"),
        ({"spectra": SPECTRA, "data": SPECTRA}, "are two inputs"),
        ({"spectra": SPECTRA, "header": True}, "is not text, so `delimiter`, `decimal`, `header`"),
        ({"spectra": [[1, 2], [1, -2]]}, "`spectra`: spectrum 1"),
        ({"spectra": [[1, 2], [1]]}, "`spectra` is not an array"),
        ({"spectra": np.ones((0, 4))}, "`spectra` has shape (0, 4)"),
        ({"spectra": "--layers"}, "cannot be opened"),
        ({"covariance": SPECTRA}, "`covariance`: its shape is (5, 8)"),
        ({"data": {"a": 1}}, "`data` (dict) holds Python objects"),
        ({"data": pd.DataFrame()}, "`data` has shape (0, 0)"),
    ],
)
def test_errors_name_the_argument(arguments, message):
    with pytest.raises(haarflow.InvalidArgument, match=re.escape(message)) as raised:
        haarflow.sweep(**arguments)
    assert isinstance(pickle.loads(pickle.dumps(raised.value)), ValueError)


def test_other_errors():
    with pytest.raises(TypeError, match=r"sweep\(\) got an unexpected keyword argument 'layer'"):
        haarflow.sweep(layer=3)
    with pytest.raises(haarflow.RuntimeFailure, match="cuda:99"):
        haarflow.sweep(backend="cuda:99")


def test_a_sweep_is_resumed_and_its_shards_are_merged(tmp_path):
    options = {"spectra": [[1, 2, 3, 9], [1, 1, 2, 2]], "rotations": 5, "layers": 4, "chunk": 3, "no_figures": True}
    whole = haarflow.sweep(**options)

    def stop(progress):
        if progress.unit == "steps" and progress.done > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        haarflow.sweep(**options, shard=(0, 2), out=tmp_path / "0", progress=stop)
    record = json.loads((tmp_path / "0/run.json").read_text())
    assert not record["complete"]
    seen = []
    for index in range(2):
        haarflow.sweep(**options, shard=(index, 2), out=tmp_path / str(index), resume=True, progress=seen.append)
    assert max(progress.resumed for progress in seen) == record["steps"] > 0
    folder = haarflow.merge([tmp_path / "1", tmp_path / "0"], out=tmp_path / "all", no_figures=True)
    merged = haarflow.sweep(**options, out=folder, resume=True)
    np.testing.assert_array_equal(merged.trajectories, whole.trajectories)
    np.testing.assert_allclose(merged.layers["ratio_se"], whole.layers["ratio_se"], rtol=1e-12)
    with pytest.raises(haarflow.InvalidArgument, match="`seed` 0, not 1"):
        haarflow.sweep(**options, out=folder, resume=True, seed=1)
    with pytest.raises(haarflow.InvalidArgument, match="need `out`"):
        haarflow.sweep(resume=True)
    with pytest.raises(haarflow.InvalidArgument, match=r"\(I, N\)"):
        haarflow.sweep(shard="0/2", out=tmp_path / "text")
