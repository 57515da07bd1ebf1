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


def test_a_linear_posterior_is_the_closed_form():
    y = X @ [1, -2, 0.5] + np.cos(np.arange(40))
    result = haarflow.vi(X, y, model="linear", **SHORT)
    design = np.column_stack([np.ones(40), (X - X.mean(0)) / X.std(0)])
    covariance = np.linalg.inv(np.eye(4) + design.T @ design)
    np.testing.assert_allclose(result.factor @ result.factor.T, covariance, atol=1e-13)
    np.testing.assert_allclose(result.posterior["mean"], covariance @ design.T @ (y - y.mean()) / y.std(), atol=1e-12)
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
    command("vi --data t.csv --response y --model logistic --rho 0.1,1 --iterations 20 --tolerance 1e9 --out c")
    result = haarflow.vi("t.csv", "y", model="logistic", out="p", no_figures=True, **SHORT)
    assert result.positive == 'good, "very"'
    for name in ("looseness", "descents", "posterior"):
        assert_is_file(getattr(result, name), f"c/{name}.csv")
        assert_is_file(getattr(result, name), result.folder / f"{name}.csv")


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
        result = haarflow.vi(FRAME, [gap, *LABELS[1:]], model="logistic", drop="b", **SHORT)
    assert list(result.posterior["name"]) == ["intercept", "a", "c"]
    assert result.optimum == haarflow.vi(X[1:, ::2], LABELS[1:], model="logistic", **SHORT).optimum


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
