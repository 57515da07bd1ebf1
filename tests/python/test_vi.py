"""haarflow.vi, from files, arrays and data frames."""

import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import assert_is_file, command, samples

import haarflow

SHORT = {"rho": [0.1, 1], "iterations": 20, "tolerance": 1e9}
X = samples(40, 3)
LABELS = np.where(X[:, 0] + np.sin(np.arange(40)) > 3, 'good, "very"', "bad")
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])


@pytest.mark.parametrize("noise_variance", [None, 1])
def test_a_linear_posterior_is_the_closed_form(noise_variance):
    y = X @ [1, -2, 0.5] + np.cos(np.arange(40))
    result = haarflow.vi(X, y, model="linear", noise_variance=noise_variance, **SHORT)
    design = np.column_stack([np.ones(40), (X - X.mean(0)) / X.std(0)])
    y = (y - y.mean()) / y.std()
    variance = noise_variance or np.linalg.lstsq(design, y, rcond=None)[1][0] / 36
    assert result.noise_variance == pytest.approx(variance, rel=0.01)
    covariance = np.linalg.inv(np.eye(4) + design.T @ design / result.noise_variance)
    np.testing.assert_allclose(result.factor @ result.factor.T, covariance, atol=1e-13)
    np.testing.assert_allclose(result.posterior["mean"], covariance @ design.T @ y / result.noise_variance, atol=1e-12)
    assert list(result.posterior["name"]) == ["intercept", "1", "2", "3"]
    assert (result.n, result.d, result.positive, result.folder) == (40, 4, None, None)
    assert result.checks["theorem7"] == pytest.approx((result.smoothness**-0.5, result.smoothness**-0.5, True))
    assert pickle.loads(pickle.dumps(result)).optimum == result.optimum


def test_a_number_that_is_also_another_columns_label_is_refused():
    frame = pd.DataFrame(np.column_stack([X, X[:, 0] ** 2]))
    with pytest.raises(haarflow.InvalidArgument, match="another's label"):
        haarflow.vi(frame, 3, model="linear", **SHORT)


def test_the_tables_are_the_commands_files():
    FRAME.assign(y=LABELS).to_csv("t.csv", index=False)
    options = "--positive bad --rho 0.1,1 --iterations 20 --tolerance 1e9"
    command(f"vi --data t.csv --response y --model logistic {options} --out c")
    result = haarflow.vi("t.csv", "y", model="logistic", positive="bad", out="p", no_figures=True, **SHORT)
    assert result.positive == "bad"
    for name in ("looseness", "descents", "posterior"):
        assert_is_file(getattr(result, name), f"c/{name}.csv")
        assert_is_file(getattr(result, name), result.folder / f"{name}.csv")


@pytest.mark.parametrize(
    ("low", "high", "ordered"),
    [
        ("low", "high", True),
        ("control", "case", True),
        (2, 1, True),
        (1, 2, False),
        ("no", "Yes", False),
        ("-", "+", False),
    ],
)
def test_the_labels_or_their_order_settle_the_positive_class(low, high, ordered):
    bad = LABELS == "bad"
    expected = haarflow.vi(X, bad, model="logistic", **SHORT).posterior["mean"]
    response = pd.Categorical(np.where(bad, high, low), [low, high, "unused"], ordered)
    frame = FRAME.assign(y=response)
    for data, given in [(X, response), (FRAME, frame["y"]), (FRAME, frame[["y"]]), (frame, "y")]:
        result = haarflow.vi(data, given, model="logistic", **SHORT)
        assert result.positive == str(high)
        np.testing.assert_array_equal(result.posterior["mean"], expected)
    assert haarflow.vi(frame, "y", model="logistic", positive=low, **SHORT).positive == str(low)


def test_other_text_needs_positive():
    labels = np.where(LABELS == "bad", "case", "control")
    for response in (labels, pd.Categorical(labels), pd.Series(labels)):
        with pytest.raises(haarflow.InvalidArgument, match=r"'case'.*give `positive`"):
            haarflow.vi(X, response, model="logistic", **SHORT)


def test_every_form_of_the_data_gives_the_same_bits():
    bad = LABELS == "bad"
    frame = FRAME.copy()
    frame.insert(1, "y", LABELS)
    expected = haarflow.vi(X, np.where(bad, 1, -1), model="logistic", **SHORT).posterior["mean"]
    for data, response, positive in [
        (frame, "y", "bad"),
        (frame, 2, "bad"),
        (frame, "Y", "bad"),
        (frame.astype({"y": "category"}), "y", "bad"),
        (FRAME, frame["y"], "bad"),
        (FRAME, pd.Series(bad, dtype="boolean"), None),
        (X, LABELS, "bad"),
        (X.tolist(), LABELS.tolist(), "bad"),
        (X, ~bad, False),
        (X, 2.0 - bad[:, None], 1),
        (np.column_stack([bad, X]), 1, None),
    ]:
        result = haarflow.vi(data, response, model="logistic", positive=positive, **SHORT)
        np.testing.assert_array_equal(result.posterior["mean"], expected)
    assert list(frame.columns) == ["a", "y", "b", "c"]
    assert list(frame["y"]) == list(LABELS)
    assert list(FRAME.columns) == ["a", "b", "c"]


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_a_row_without_a_response_is_left_out(gap):
    with pytest.warns(haarflow.HaarflowWarning, match="left out 1 of 40 rows"):
        result = haarflow.vi(FRAME, [gap, *LABELS[1:]], model="logistic", positive="bad", drop="b", **SHORT)
    assert list(result.posterior["name"]) == ["intercept", "a", "c"]
    assert result.optimum == haarflow.vi(X[1:, ::2], LABELS[1:], model="logistic", positive="bad", **SHORT).optimum


@pytest.mark.parametrize(
    ("data", "response", "model", "cause"),
    [
        (FRAME, "y", "linear", r"`data`: `response` 'y' is no column.*'a'.*'b'.*'c'"),
        (FRAME, "a", "logistic", "more than 12 classes"),
        (X, LABELS, "linear", "holds text.*'bad'"),
        (X, X[1:, 0], "linear", r"\(40, 3\) and `response` \(39,\)"),
        (FRAME, FRAME["a"][::-1], "linear", "differ in their index"),
        ("t.csv", X[:, 0], "linear", "when `data` is a file"),
        (X, 1, "probit", "`model` is 'probit'"),
    ],
)
def test_bad_input_is_named(data, response, model, cause):
    with pytest.raises(haarflow.InvalidArgument, match=cause):
        haarflow.vi(data, response, model=model)


def in_natural_units(rows, seed=0):
    """A table, and its design as a statistician would write it."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": rng.normal(5e4, 1e4, rows),
            "site": rng.choice(["west", "east", "north"], rows),
            "rate": rng.normal(0.03, 0.005, rows),
            "urban": rng.random(rows) < 0.3,
        }
    )
    sites = [frame["site"] == "north", frame["site"] == "west"]
    return frame, np.column_stack([np.ones(rows), frame["income"], *sites, frame["rate"], frame["urban"]]), rng


EFFECTS = np.array([-1, 4e-5, 0.8, -0.5, -30, 0.6])


def assert_agrees(result, estimate, covariance):
    se = np.sqrt(np.diag(covariance))
    assert list(result.posterior["name"]) == ["intercept", "income", "site=north", "site=west", "rate", "urban"]
    assert list(result.posterior["reference"]) == ["", "", "east", "east", "", ""]
    np.testing.assert_allclose(result.posterior["effect_sd"], se, rtol=0.003)
    for name, z in [("effect", 0), ("lower", -1.96), ("upper", 1.96)]:
        np.testing.assert_allclose((result.posterior[name] - estimate) / se, z, atol=0.03)


def test_effects_and_predictions_are_those_of_least_squares():
    frame, design, rng = in_natural_units(20000)
    y = 1000 * (design @ EFFECTS + rng.normal(size=len(frame)))
    estimate, squares = np.linalg.lstsq(design, y, rcond=None)[:2]
    variance = squares[0] / (len(y) - 6)
    covariance = variance * np.linalg.inv(design.T @ design)
    result = haarflow.vi(frame.assign(y=y), "y", model="linear", method="none")
    assert_agrees(result, estimate, covariance)
    assert len(result.descents["method"]) == len(result.looseness["method"]) == 0

    new = pickle.loads(pickle.dumps(result)).predict(frame.iloc[:9, ::-1])
    se = np.sqrt(np.einsum("ij,jk,ik->i", design[:9], covariance, design[:9]))
    np.testing.assert_allclose((new["mean"] - design[:9] @ estimate) / se, 0, atol=0.03)
    np.testing.assert_allclose(new["upper"] - new["mean"], 1.96 * se, rtol=0.003)
    np.testing.assert_allclose(new["mean"] - new["observation_lower"], 1.96 * np.sqrt(variance + se**2), rtol=0.003)


def test_logistic_effects_are_those_of_maximum_likelihood():
    frame, design, rng = in_natural_units(20000)
    y = design @ EFFECTS + rng.logistic(size=len(frame)) > 0
    estimate = np.zeros(6)
    for _ in range(10):
        p = 1 / (1 + np.exp(-design @ estimate))
        covariance = np.linalg.inv(design.T * (p * (1 - p)) @ design)
        estimate += covariance @ design.T @ (y - p)
    result = haarflow.vi(frame, y, model="logistic", method="none")
    assert_agrees(result, estimate, covariance)
    new = result.predict(frame[:9])
    np.testing.assert_allclose(new["mean"], p[:9], atol=3e-4)
    se = np.sqrt(np.einsum("ij,jk,ik->i", design[:9], covariance, design[:9]))
    np.testing.assert_allclose(new["lower"], 1 / (1 + np.exp(1.96 * se - design[:9] @ estimate)), atol=3e-4)


def test_the_reference_level_is_chosen_alike_for_a_file_and_a_frame():
    frame, design, rng = in_natural_units(200)
    frame = frame.assign(dose=rng.choice([5, 10, 20], 200), y=design @ EFFECTS + rng.normal(size=200))
    frame.to_csv("t.csv", index=False)
    command("vi --data t.csv --response y --model linear --method none --categories dose --reference site=west --out c")
    options = {"model": "linear", "method": "none"}
    result = haarflow.vi(frame, "y", categories="dose", reference={"site": "west"}, **options)
    assert list(result.posterior["name"][2:]) == ["site=east", "site=north", "rate", "urban", "dose=10", "dose=20"]
    assert_is_file(result.posterior, "c/posterior.csv")
    declared = frame.astype({"site": pd.CategoricalDtype(["west", "east", "north", "unused"]), "dose": "category"})
    np.testing.assert_array_equal(haarflow.vi(declared, "y", **options).posterior["effect"], result.posterior["effect"])
    assert "dose" in haarflow.vi(frame, "y", **options).posterior["name"]
    with pytest.raises(haarflow.InvalidArgument, match=r"'south'.*'east'"):
        haarflow.vi(frame, "y", reference={"site": "south"}, **options)


def test_a_prediction_keeps_the_rows_and_guesses_nothing():
    frame, design, _ = in_natural_units(200)
    result = haarflow.vi(frame, design @ EFFECTS + np.sin(np.arange(200)), model="linear", method="none")
    expected = result.predict(frame[:4])["mean"]
    frame[:4].assign(rate=frame["rate"].where(frame.index != 1), note="x").to_csv("new.csv", sep=";", decimal=",")
    with pytest.warns(haarflow.HaarflowWarning, match="1 of 4 rows"):
        np.testing.assert_allclose(result.predict("new.csv")["mean"], expected * [1, np.nan, 1, 1], rtol=1e-13)
    np.testing.assert_array_equal(result.predict(frame[3:4])["mean"], expected[3:])
    for rows, cause in [(frame.assign(site="south"), "'south'"), (frame.drop(columns="rate"), "no column 'rate'")]:
        with pytest.raises(haarflow.InvalidArgument, match=cause):
            result.predict(rows)
    plain = haarflow.vi(X[:, :1], X[:, 1], model="linear", method="none")
    line = plain.posterior["effect"] @ [[1, 1], [0, 2.5]]
    np.testing.assert_allclose(plain.predict([[0], [2.5]])["mean"], line)


def test_a_prior_that_decides_is_named_and_can_be_widened():
    rng = np.random.default_rng(0)
    year = rng.uniform(1990, 2020, 5000)
    x, y = np.column_stack([year, year**2]), 0.01 * (year - 2005) ** 2 + rng.normal(size=5000)
    with pytest.warns(haarflow.HaarflowWarning, match="the prior holds back.*`prior_sd`"):
        haarflow.vi(x, y, model="linear", method="none")
    free = haarflow.vi(x, y, model="linear", method="none", prior_sd=1e4)
    np.testing.assert_allclose(free.posterior["effect"][::-1], np.polyfit(year, y, 2), rtol=1e-4)
    with pytest.raises(haarflow.InvalidArgument, match="has 3 column"):
        free.predict(np.column_stack([np.ones(5000), x]))


def test_few_rows_get_students_interval():
    posterior = haarflow.vi(X[:8, :2], X[:8, 2], model="linear", method="none").posterior
    np.testing.assert_allclose((posterior["upper"] - posterior["effect"]) / posterior["effect_sd"], 2.5705818356)


@pytest.mark.parametrize("levels", [("1.1", "1.10", "2"), ("EU", "NA", "-"), ("maybe", "true", "TRUE")])
def test_declared_levels_stay_apart(levels):
    codes = np.arange(300) % 3
    frame = pd.DataFrame({"g": pd.Categorical.from_codes(codes, levels)})
    result = haarflow.vi(frame, codes + np.sin(np.arange(300)) / 10, model="linear", method="none")
    np.testing.assert_allclose(result.predict(frame[:3])["mean"], [0, 1, 2], atol=0.01)
