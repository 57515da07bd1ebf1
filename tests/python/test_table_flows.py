"""A table's default flow: valid samples, honest scores, and conditioning."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import command

import haarflow
from haarflow import flow

QUICK = {"depth": 2, "hidden": 16, "epochs": 3}


def people(rows, seed=0):
    rng = np.random.default_rng(seed)
    site = rng.choice(["north", "south, east", "=west"], rows, p=[0.6, 0.3, 0.1])
    mass = np.exp(rng.normal(3 + 2 * (site == "north"), 0.2))
    visits, calls = rng.poisson(2, (2, rows))
    rain = np.where(rng.random(rows) < 0.8, 0, rng.lognormal(0, 1, rows))
    columns = {"site": site, "mass": mass, "visits": visits, "calls": calls, "contacts": visits + calls, "rain": rain}
    return pd.DataFrame(columns | {"year": 2024, "ill": rng.random(rows) < 0.25})


@pytest.fixture(scope="module")
def model():
    return flow.train(people(1000), **QUICK).flow


def test_samples_are_valid_rows(model):
    data, drawn = people(1000), pd.DataFrame(flow.sample(model, 8000, as_table=True))
    assert list(drawn.dtypes.items()) == list(data.dtypes.items())
    assert (drawn[["mass", "visits", "calls", "rain"]] >= 0).all(axis=None)
    assert (drawn["year"] == 2024).all()
    assert (drawn["contacts"] == drawn["visits"] + drawn["calls"]).all()
    for share in (
        lambda t: t["rain"] == 0,
        lambda t: t["ill"],
        lambda t: t["site"] == "=west",
        lambda t: t["calls"] < 1,
    ):
        assert share(drawn).mean() == pytest.approx(share(data).mean(), abs=0.03)
    assert ((drawn["mass"] > 55) == (drawn["site"] == "north")).mean() > 0.98
    codes = flow.sample(model, 8000)
    assert [model.levels["site"][int(code)] for code in codes[:, 0]] == list(drawn["site"])
    np.testing.assert_array_equal(model.log_prob(codes[:50]), model.log_prob(drawn[:50]))


def test_the_command_writes_and_scores_the_training_files_form():
    people(300).to_csv("t.csv", index=False)
    command("flow train --data t.csv --depth 2 --epochs 2 --out m")
    for _ in range(2):
        command("flow sample m --count 500 --out drawn.csv --force")
    drawn = pd.read_csv("drawn.csv")
    assert list(drawn.dtypes.items()) == list(pd.read_csv("t.csv").dtypes.items())
    assert set(drawn["site"]) == {"north", "south, east", "'=west"}
    assert json.loads(command("flow evaluate m --data drawn.csv --json"))["flagged"] == 0
    with open("m/run.json") as record, open("m/report.html") as page:
        assert 0.4 < json.load(record)["two_sample_score"] < 0.62
        text = page.read()
    assert all(words in text for words in ("two-sample score", "samples over its data", "Pairs of columns"))


@pytest.mark.parametrize(
    "change", [{"year": 2025}, {"contacts": 99}, {"rain": -0.1}, {"site": "moon"}, {"visits": 1.5, "contacts": 2.5}]
)
def test_a_row_that_breaks_an_inferred_rule_is_flagged(model, change):
    row = {"site": "north", "mass": 150, "visits": 1, "calls": 1, "contacts": 2, "rain": 0, "year": 2024, "ill": False}
    with pytest.warns(haarflow.HaarflowWarning) as warned:
        scored = flow.evaluate(model, pd.DataFrame([row, row | change, row]))
    assert f"('{next(iter(change))}')" in str(warned[0].message)
    assert (scored.flagged, list(scored.flags)) == (1, [0, 1, 0])
    assert -np.inf < scored.log_density[1] < scored.log_density[0] - 3
    assert scored.log_density[0] == scored.log_density[2] == pytest.approx(model.log_prob(pd.Series(row)), abs=1e-5)


def test_latents_are_normal_and_give_the_rows_back(model):
    rows = people(2000, seed=1)
    scored = flow.evaluate(pickle.loads(pickle.dumps(model)), rows, keep_latents=True)
    assert scored.latents.shape == (2000, model.dim) == (2000, 6)
    assert scored.s < 0.1
    back = pd.DataFrame(flow.sample(model, latents=scored.latents, as_table=True))
    pd.testing.assert_frame_equal(back, rows, rtol=1e-3)


def test_probabilities_and_densities_add_up_to_one():
    rng = np.random.default_rng(0)
    kind = rng.choice(["a", "b"], 3000)
    count = rng.poisson(np.where(kind == "a", 1, 4))
    table = pd.DataFrame({"kind": kind, "count": count, "x": rng.normal(np.sqrt(count), 0.3)})
    fitted = flow.train(table, **QUICK).flow
    grid = pd.MultiIndex.from_product([["a", "b"], range(16), np.arange(-2, 6, 0.05)], names=table.columns)
    assert np.exp(fitted.log_prob(grid.to_frame(index=False))).sum() * 0.05 == pytest.approx(1, abs=0.02)


def test_one_column_with_bounds():
    x = np.random.default_rng(0).beta(1, 3, 4000)
    fitted = flow.train(x, bounds={1: (0, 1)}, **QUICK).flow
    grid = np.arange(0.0025, 1, 0.005)
    truth, scores = 3 * (1 - grid) ** 2, fitted.log_prob(grid)
    assert np.exp(scores).mean() == pytest.approx(1, abs=0.01)
    assert (truth * (np.log(truth) - scores)).mean() < 0.015  # The divergence; a Gaussian's is 0.21.
    drawn = flow.sample(fitted, 5000)
    assert drawn.shape == (5000, 1)
    assert 0 <= drawn.min() < drawn.max() <= 1
    with pytest.warns(haarflow.HaarflowWarning, match="beyond the declared `bounds`"):
        assert fitted.log_prob(1.01) == -np.inf


def test_a_period_joins_its_ends():
    angle = np.degrees(np.random.default_rng(0).vonmises(0, 4, 2000)) % 360
    fitted = flow.train(pd.DataFrame({"angle": angle}), period={"angle": 360}, **QUICK).flow
    scores = fitted.log_prob([359.9, 0.1, 360.1])
    np.testing.assert_allclose(scores, np.log(np.exp(4) / (360 * np.i0(4))), atol=0.15)
    drawn = flow.sample(fitted, 4000)
    assert 0 <= drawn.min() < 1 < 359 < drawn.max() <= 360
    assert (abs(drawn - 180) < 60).mean() < 0.01


def test_a_kind_can_be_overruled():
    table = people(400)[["visits", "calls"]]
    drawn = flow.sample(flow.train(table, kinds={"visits": "real", "calls": "category"}, **QUICK).flow, 2000)
    assert (drawn[:, 0] % 1 != 0).all()
    assert set(drawn[:, 1]) <= set(table["calls"])


def test_far_cells_spoil_no_other_row():
    rows = np.random.default_rng(0).multivariate_normal(np.zeros(3), 0.05 * np.eye(3) + 0.95, 2000)
    rows[[5, 900, 1500], [0, 1, 2]] = 99999
    with pytest.warns(haarflow.HaarflowWarning, match="far from all the other rows"):
        drawn = flow.sample(flow.train(rows, **QUICK).flow, 20000)
    np.testing.assert_allclose(pd.DataFrame(drawn).corr("spearman").to_numpy()[[0, 0, 1], [1, 2, 2]], 0.945, atol=0.02)
    assert abs(drawn).max() < 5 * 99999


def test_conditioning_follows_the_given_columns():
    rng = np.random.default_rng(0)
    x, group = rng.uniform(-2, 2, 4000), rng.choice(["u", "v"], 4000)
    mean, sd = np.sin(2 * x) + 3 * (group == "v"), 0.2 + 0.1 * abs(x)
    table = pd.DataFrame({"x": x, "y": rng.normal(mean, sd), "group": group})
    fitted = flow.train(table[:3000], given=["x", "group"]).flow
    assert (fitted.given, fitted.columns) == (["x", "group"], ["y"])
    truth = -(((table["y"] - mean) / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))
    assert fitted.log_prob(table[3000:]).mean() == pytest.approx(truth[3000:].mean(), abs=0.06)

    given = pd.DataFrame({"group": ["v", "u", "u"], "x": [0.8, np.nan, -0.8]})
    with pytest.warns(haarflow.HaarflowWarning):
        drawn = flow.sample(fitted, 2000, given=given).reshape(3, 2000)
    np.testing.assert_allclose(drawn.mean(1), [4, np.nan, -1], atol=0.1)
    np.testing.assert_allclose(drawn.std(1), [0.28, np.nan, 0.28], atol=0.06)
    np.testing.assert_array_equal(flow.sample(fitted, 2000, given=[0.8, 1])[:, 0], drawn[0])
    latents = flow.evaluate(fitted, table[:20], keep_latents=True).latents
    np.testing.assert_allclose(flow.sample(fitted, latents=latents, given=table[:20])[:, 0], table["y"][:20], atol=1e-4)
    with pytest.raises(haarflow.InvalidArgument, match=r"conditioned on column 1 \('x'\)"):
        flow.sample(fitted)


def test_weights_tilt_the_density():
    rows = np.random.default_rng(0).normal(size=(6000, 2))
    fitted = flow.train(np.column_stack([np.exp(0.7 * rows[:, 0]), rows]), weights=1, **QUICK).flow
    drawn = flow.sample(fitted, 10000)
    np.testing.assert_allclose([drawn.mean(0), drawn.std(0)], [[0.7, 0], [1, 1]], atol=0.08)


def test_noise_is_for_training_and_threads_change_no_bit():
    table = people(200)[["mass", "visits", "site"]]
    one, two = (flow.train(table, noise=0.5, threads=threads, **QUICK).flow for threads in (1, 2))
    assert bytes(one) == bytes(two)
    assert len(set(flow.evaluate(one, table.iloc[[0] * 5 + list(range(9))]).log_density[:6])) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"given": "age"}, "`given` 'age' is no column"),
        ({"given": "mass", "drop": "mass"}, "left out"),
        ({"columns": ["mass"], "given": "mass"}, "no column is left to model"),
        ({"columns": ["visits", "calls", "contacts"], "given": ["visits", "calls"]}, "follows from the given"),
        ({"weights": "site"}, "must name numbers"),
        ({"kinds": {"mass": "whole"}}, "has fractions"),
        ({"kinds": {"mass": "text"}}, "real, whole or category"),
        ({"bounds": {"visits": (1, None)}}, "beyond its `bounds`"),
        ({"bounds": {"site": (0, 9)}}, "holds text"),
        ({"period": {"mass": 0}}, "positive"),
        ({"given": "mass", "network": "paper"}, "cannot go with `network` paper"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*left out column 1")
def test_bad_options_are_named(options, cause):
    with pytest.raises(haarflow.InvalidArgument, match=cause):
        flow.train(people(50), **options)


def test_transposed_images_are_noticed():
    rng = np.random.default_rng(0)
    images = (rng.random((60, 28, 28)) * np.linspace(0, 255, 28)).astype(np.uint8)
    fitted = flow.train(images, depth=1, steps=0).flow
    with pytest.warns(haarflow.HaarflowWarning, match="so the images are turned"):
        np.testing.assert_array_equal(fitted.log_prob(images.swapaxes(1, 2)), fitted.log_prob(images))
    with pytest.warns(haarflow.HaarflowWarning) as warned:
        flow.evaluate(fitted, images.swapaxes(1, 2), transpose=False)
    assert "scored as they are" in str(warned[0].message)


def test_dummies_and_dependent_columns_keep_their_shares():
    rng = np.random.default_rng(0)
    hours, base = rng.integers(1, 40, 1500), rng.lognormal(3, 0.3, 1500)
    bonus = np.where(rng.random(1500) < 0.6, 0, rng.lognormal(4, 1, 1500))
    dummies = pd.get_dummies(rng.integers(0, 12, 1500), prefix="d")
    table = dummies.assign(minutes=60 * hours, hours=hours, base=base, total=base + bonus, bonus=bonus)
    fitted = flow.train(table, **QUICK).flow
    drawn = pd.DataFrame(flow.sample(fitted, 6000, as_table=True))
    assert fitted.dim == 4
    assert (drawn[dummies.columns].sum(axis=1) == 1).all()
    np.testing.assert_allclose(drawn[dummies.columns].mean(), dummies.mean(), atol=0.02)
    np.testing.assert_allclose(np.quantile(drawn["hours"], [0.25, 0.5, 0.75]), [10, 20, 30], atol=2)
    assert (drawn["bonus"] == 0).mean() == pytest.approx(0.6, abs=0.04)
    assert flow.evaluate(fitted, drawn[:500]).flagged == 0


def test_whole_weights_of_a_frequency_table_are_counts():
    counts = np.array([500, 10, 10, 300, 100, 80])
    cells = pd.DataFrame({"a": list("xxxyyy"), "b": list("pqrpqr"), "n": counts})
    fitted = flow.train(cells, weights="n", **QUICK).flow
    np.testing.assert_allclose(np.exp(fitted.log_prob(cells)), counts / 1000, atol=0.025)
    assert fitted.log_prob(["y", "q"]) == fitted.log_prob({"b": "q", "a": "y"}) == fitted.log_prob([1, 1])


def test_copies_of_rows_are_no_evidence():
    rng = np.random.default_rng(0)
    rows, unseen = rng.normal(size=(300, 5)), rng.normal(size=(2000, 5))
    once, often = (flow.train(np.tile(rows, (n, 1)), steps=0).flow.log_prob(unseen).mean() for n in (1, 5))
    assert often > once - 0.15
