"""haarflow.flow gives what the flow commands give."""

import json
import os
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import assert_is_file, assert_same_bits, command, samples

import haarflow
from haarflow import flow

pytestmark = pytest.mark.filterwarnings("ignore:.*Gaussian:haarflow.HaarflowWarning")  # These runs are too short.

SHORT = {"hidden": 8, "steps": 12, "batch": 32, "seed": 3}
FLAGS = "--hidden 8 --steps 12 --batch 32 --seed 3 --no-figures"
FRAME = pd.DataFrame(samples(), columns=list("abcd"))


@pytest.fixture
def trained():
    FRAME.to_csv("x.csv", index=False)
    command(f"flow train --data x.csv --depth 2 {FLAGS} --out run")
    return flow.train(FRAME, depth=2, **SHORT)


def test_train(trained):
    assert_is_file(trained.history, "run/history.csv")
    assert bytes(trained.flow) == Path("run/model.safetensors").read_bytes()
    record = json.loads(Path("run/run.json").read_text())
    for key in ("steps", "kept_step", "stopped_early", "validation_loss", "gaussian_loss"):
        assert getattr(trained, key) == record[key]
    assert (trained.flow.dim, trained.flow.depth, trained.flow.parameters) == (4, 2, record["parameters"])
    assert sorted(os.listdir()) == ["run", "x.csv"]


def test_evaluate(trained):
    record = json.loads(command("flow evaluate run --data x.csv --latents z.npy --log-density p.npy --json"))
    copy = pickle.loads(pickle.dumps(trained))
    for model, data, files in [
        (copy.flow, FRAME[list("dcba")], {}),
        ("run", "x.csv", {"out": "numbers.csv"}),
        (flow.Flow.load("run"), FRAME.to_numpy(), {"latents": "ours.npy"}),
    ]:
        result = flow.evaluate(model, data, keep_latents=True, **files)
        assert_same_bits(result.latents, np.load("z.npy"))
        assert_same_bits(result.log_density, np.load("p.npy"))
        for key in (
            "count",
            "loss",
            "nll",
            "log_likelihood",
            "flow_loss",
            "s",
            "s_floor",
            "g_plus_entropy",
            "next_bound",
        ):
            assert getattr(result, key) == record[key]


def test_sample(trained):
    command("flow sample run --count 5 --temperature 1 --seed 2 --out new.npy")
    for out in (None, "ours.npy", "ours.csv"):
        assert_same_bits(flow.sample(trained.flow, 5, temperature=1, seed=2, out=out), np.load("new.npy"))
    latents = flow.evaluate(trained.flow, FRAME, keep_latents=True).latents
    np.testing.assert_allclose(flow.sample(trained.flow, latents=latents), FRAME, atol=1e-4)


def test_an_interrupted_run_resumes_exactly(trained):
    def interrupt(progress):
        if progress.loss is not None:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        flow.train(FRAME, depth=2, **SHORT, out="ours", no_figures=True, progress=interrupt)
    assert not json.loads(Path("ours/run.json").read_text())["complete"]
    resumed = flow.train(FRAME, depth=2, **SHORT, out="ours", no_figures=True, resume=True)
    assert bytes(resumed.flow) == bytes(trained.flow)


def test_images():
    images = np.random.default_rng(0).integers(0, 256, (6, 28, 28), np.uint8)
    result = flow.train(images[:4], images[4:], depth=1, steps=1)
    assert result.flow.is_images and np.isfinite(result.test_loss)
    assert flow.sample(result.flow, 2).shape == (2, 28, 28)


def test_couplings_and_their_sizes():
    FRAME.to_csv("x.csv", index=False)
    sizes = {"components": 2, "degree": 3, "bound": 2.5}
    flags = f"--data x.csv {FLAGS} --components 2 --degree 3 --bound 2.5"
    command(f"flow train {flags} --depth 2 --coupling sos --out run")
    fitted = flow.train(FRAME, depth=2, coupling="sos", **sizes, **SHORT).flow
    assert (fitted.coupling, bytes(fitted)) == ("sos", Path("run/model.safetensors").read_bytes())
    command(f"flow study {flags} --test x.csv --depths 1 --runs 1 --coupling rq-spline,sos --bins 3 --out study")
    rows = flow.study(FRAME, FRAME, depths=[1], runs=1, coupling=("rq-spline", "sos"), bins=3, **sizes, **SHORT).rows
    assert list(rows["coupling"]) == ["sos", "rq-spline"]
    assert_is_file(rows, "study/study.csv")
    with pytest.raises(haarflow.InvalidArgument, match="`bins` means nothing"):
        flow.train(FRAME, coupling="affine", bins=4)


def test_study_and_linear():
    np.save("x.npy", samples())
    command(f"flow study --data x.npy --test x.npy --depths 1-2 --runs 2 {FLAGS} --out study")
    assert_is_file(flow.study(samples(), "x.npy", depths=range(1, 3), runs=2, **SHORT).rows, "study/study.csv")
    record = json.loads(command("flow linear --data x.npy --steps 20 --batch 64 --no-figures --json --out linear"))
    fit = flow.linear(samples(), steps=20, batch=64)
    for key in ("s_before", "s_predicted", "s_trained", "loss", "loss_optimal"):
        assert getattr(fit, key) == record[key]
    assert (fit.trained.shape, fit.losses.shape) == ((4, 4), (20,))


def test_errors(trained, monkeypatch):
    os.mkdir("scratch")
    monkeypatch.setattr(tempfile, "tempdir", os.path.abspath("scratch"))
    for call, message in [
        (lambda: flow.train(FRAME, epochs=2, steps=2), "`epochs` and `steps`"),
        (lambda: flow.train(FRAME, resume=True), "`resume` needs `out`"),
        (lambda: flow.train(FRAME, depth=0), "`depth` is 0"),
        (lambda: flow.evaluate(trained, FRAME), "`flow` is a Training"),
        (lambda: flow.evaluate(trained.flow, FRAME.rename(columns={"a": "e"})), "`data`: has no column 'a'"),
        (lambda: flow.sample(trained.flow, 3, latents=np.zeros((3, 4))), "`count` is for drawing"),
        (lambda: flow.sample(trained.flow, latents=np.zeros((3, 5))), "`latents`"),
        (lambda: flow.Flow(bytes(trained.flow)[:-9]), "`model`"),
        (lambda: flow.Flow.load("nowhere"), "nowhere does not exist"),
    ]:
        with pytest.raises(haarflow.InvalidArgument, match=message):
            call()
    with pytest.raises(haarflow.RuntimeFailure, match="diverged") as raised:
        flow.train(FRAME, depth=2, steps=200, lr=1e6)
    assert "scratch" not in str(raised.value)
    assert os.listdir("scratch") == []


def test_numbers_as_labels_are_names():
    plain = pd.DataFrame(samples())
    reordered = plain[[3, 2, 1, 0]]
    for frame in plain, reordered:
        fitted = flow.train(frame, depth=2, **SHORT).flow
        assert flow.evaluate(fitted, plain).loss == flow.evaluate(fitted, reordered).loss
    named = flow.train(FRAME, depth=2, **SHORT).flow
    assert flow.evaluate(named, plain).loss == flow.evaluate(named, FRAME).loss
