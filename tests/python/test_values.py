"""Arrays and data frames reach the library as values."""

import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from conftest import command, samples

import haarflow


@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, pd.DataFrame, lambda rows: rows[::-2, ::2]])
def test_rows_are_read_where_they_lie(wrap):
    rows = wrap(samples(50_000, 8))
    tracemalloc.start()
    s = haarflow.bounds(data=rows)["s"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < np.asarray(rows).nbytes / 4
    assert s == haarflow.bounds(data=np.array(rows, order="C"))["s"]


def test_a_frame_and_its_file_have_the_same_rows_and_columns():
    rng = np.random.default_rng(0)
    clean = pd.DataFrame(samples(30, 3), columns=["a", "b", "c"]).assign(flag=rng.random(30) < 0.5)
    frame = clean.assign(
        day=pd.date_range("2024-01-01", periods=30),
        who=[f"p{i}" for i in range(30)],
        site=rng.choice(["x", "y"], 30),
        row_id=rng.permutation(30) + 100,
        c=[f"${value}" for value in clean["c"]],
    )
    frame.insert(0, "Unnamed: 0", rng.permutation(99)[:30])
    frame.loc[4, "b"] = np.nan
    frame.to_csv("t.csv", index=False)
    tables = []
    for data, out in [(frame, "frame"), ("t.csv", "file")]:
        with pytest.warns(haarflow.HaarflowWarning):
            result = haarflow.analyze(data=data, out=out, no_figures=True)
        assert result.s == haarflow.analyze(data=clean.drop(4).to_numpy(float)).s
        tables.append(json.loads((result.folder / "run.json").read_text())["inputs"][0]["table"])
        del tables[-1]["other_rows"]
    assert tables[0] == tables[1]
    assert tables[0]["kinds"] == ["real", "real", "real", "boolean"]
    assert tables[0]["left_out_columns"] == {"category": [8], "date": [6], "identifier": [1, 7, 9]}
    with pytest.raises(haarflow.InvalidArgument, match=r"'site'.* is text"):
        haarflow.bounds(data=frame, columns=["a", "site"])


def test_a_frames_totals_are_left_out():
    frame = pd.DataFrame(samples(30, 3), columns=["a", "b", "c"])
    with pytest.warns(haarflow.HaarflowWarning, match="left out row 31"):
        summed = haarflow.bounds(data=pd.concat([frame, frame.sum().to_frame().T]))
    assert summed["s"] == haarflow.bounds(data=frame)["s"]


def test_units_cause_no_refusal():
    rows = samples(48, 4)
    plain, far = (haarflow.analyze(data=rows * units) for units in (1, [1e13, 1, 1e-2, 1e-150]))
    assert far.s_correlation == pytest.approx(plain.s_correlation, rel=1e-12)
    assert far.blocks == plain.blocks


@pytest.mark.parametrize("shape", [(30, 3), (1234, 2, 3)])
def test_an_array_has_the_hash_of_its_file(tmp_path, shape):
    rows = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    np.save("x.npy", rows)
    first = haarflow.sweep(data=np.asfortranarray(rows), out=tmp_path / "r", no_figures=True)
    assert haarflow.sweep(data="x.npy", out=tmp_path / "r", no_figures=True, resume=True).steps == first.steps


def test_other_rotations_never_pass_for_those_of_an_earlier_release(tmp_path):
    one, other = (haarflow.haar(4, 2, layers=3, seed=seed) for seed in (0, 1))
    haarflow.sweep(dim=4, rotation_file=one, out=tmp_path, no_figures=True)
    record = json.loads((tmp_path / "run.json").read_text())
    record["inputs"][0]["path"] = "/proc/self/fd/3"
    (tmp_path / "run.json").write_text(json.dumps(record))
    haarflow.sweep(dim=4, rotation_file=one, out=tmp_path, no_figures=True, resume=True)
    with pytest.raises(haarflow.InvalidArgument, match="another input"):
        haarflow.sweep(dim=4, rotation_file=other, out=tmp_path, no_figures=True, resume=True)


def test_a_run_that_hashed_its_frame_as_text_goes_on(tmp_path):
    rows = pd.DataFrame(samples(30, 3))
    first = haarflow.sweep(data=rows, out=tmp_path, no_figures=True)
    record = json.loads((tmp_path / "run.json").read_text())
    record["inputs"][0] |= {"path": "/proc/self/fd/3", "sha256": 64 * "0"}  # As release 0.1 wrote it.
    record["options"] |= {"delimiter": ",", "decimal": ".", "header": True}
    (tmp_path / "run.json").write_text(json.dumps(record))
    assert haarflow.sweep(data=rows, out=tmp_path, no_figures=True, resume=True).steps == first.steps
    with pytest.raises(haarflow.InvalidArgument, match="began at S = "):
        haarflow.sweep(data=rows[1:], out=tmp_path, no_figures=True, resume=True)


def test_a_flow_is_saved_without_a_folder(tmp_path):
    flow = haarflow.flow.train(samples(60, 3), depth=1, steps=3, validation=0).flow
    flow.save(tmp_path / "mine.safetensors")
    assert bytes(haarflow.flow.Flow.load(tmp_path / "mine.safetensors")) == bytes(pickle.loads(pickle.dumps(flow)))


def test_an_error_carries_its_option():
    with pytest.raises(haarflow.InvalidArgument, match="`keep_covariances` is 99") as raised:
        haarflow.sweep(dim=4, keep_covariances=[99])
    assert raised.value.option == "keep_covariances"
    with pytest.raises(haarflow.InvalidArgument) as raised:
        haarflow.sweep(layers="a")
    assert raised.value.option == "layers"


def test_the_command_and_python_agree_on_a_complex_replay(tmp_path):
    haarflow.haar(4, 2, layers=3, group="unitary", out=tmp_path / "q.npy")
    ours = haarflow.sweep(dim=4, rotation_file=tmp_path / "q.npy", group="orthogonal")
    command(f"sweep --dim 4 --rotation-file {tmp_path}/q.npy --group orthogonal --no-figures --out {tmp_path}/r")
    np.testing.assert_array_equal(ours.trajectories, np.load(tmp_path / "r/trajectories.npy"))
