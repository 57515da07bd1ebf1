"""The laws of the Haar measure, through `expect`."""

import numpy as np
import pytest
from conftest import assert_same_bits, command

import haarflow


def trace(q):
    return np.trace(q, axis1=1, axis2=2)


@pytest.mark.parametrize(
    ("f", "options", "expected"),
    [
        (lambda q: trace(q) ** 4, {"dim": 8}, 3),
        (lambda q: abs(trace(q)) ** 4, {"dim": 8, "group": "unitary"}, 2),
        (lambda q: trace(q @ q).real, {"dim": 6, "group": "symplectic"}, -1),
        (lambda q: trace(q).real ** 4, {"dim": 2, "group": "symplectic"}, 2),
        (lambda q: (trace(q) ** 3).real, {"dim": 3, "group": "special-unitary"}, 1),
        (lambda q: (trace(q) ** 3).real, {"dim": 3, "group": "special-unitary", "columns": 3}, 1),
        (lambda q: 100 * q[:, 0, 0] ** 4, {"dim": 8, "float32": True}, 300 / 80),
        (lambda q: 1e4 * q[:, 7, 1] ** 4, {"dim": 99, "columns": 2}, 3e4 / (99 * 101)),
    ],
)
def test_known_laws(f, options, expected):
    mean, se, count = haarflow.expect(f, target_se=0.03, **options)
    assert abs(mean - expected) < 4 * se and 0.025 < se <= 0.03 and count % 256 == 0


@pytest.mark.parametrize("stop", [{"count": 300}, {"target_se": 0.05}])
def test_error_bars_are_honest(stop):
    means, errors, _ = np.transpose([haarflow.expect(lambda q: trace(q) ** 2, 6, seed=n, **stop) for n in range(200)])
    assert abs(means.std(ddof=1) / errors.mean() - 1) < 0.15


def test_arrays_of_complex_values_and_any_batch():
    q = haarflow.haar(3, 700, group="unitary", seed=4)
    found = haarflow.expect(lambda x: x[:, :2] * 1e200, 3, group="unitary", seed=4, count=700)
    np.testing.assert_allclose(found.mean, q[:, :2].mean(0) * 1e200, rtol=1e-12)
    np.testing.assert_allclose(found.se.imag, q[:, :2].imag.std(0, ddof=1) / 700**0.5 * 1e200, rtol=1e-12)
    results = {haarflow.expect(trace, 4, target_se=0.03, batch=batch) for batch in (None, 7, 10_000)}
    assert len(results) == 1
    assert haarflow.expect(trace, 4, count=9, seed=None) != haarflow.expect(trace, 4, count=9, seed=None)


def test_a_rare_event_is_waited_for():
    mean, se, count = haarflow.expect(lambda q: q[:, 0, 0] > 0.9999, 3, target_se=0.1)
    assert mean > 0 and se > 0 and count > 256
    assert haarflow.expect(lambda q: np.ones(len(q)), 2, target_se=0.1) == (1, 0, 65536)


def test_a_missed_target_and_bad_values_are_reported():
    with pytest.warns(haarflow.HaarflowWarning, match="above `target_se`"):
        assert haarflow.expect(trace, 4, target_se=1e-3, count=1000).count == 1000
    sample = np.argmax(haarflow.haar(4, 5000)[:, 0, 0] > 0.99)
    for f, options, message in [
        (lambda q: np.where(q[:, 0, 0] > 0.99, np.nan, 0), {"count": 5000}, f"nan for sample {sample},"),
        (lambda q: q.sum(), {"count": 10}, "must give values for each"),
        (lambda q: q @ q.sum(0) if len(q) > 2 else q[:, 0], {"count": 5, "batch": 3}, "changed the shape"),
        (trace, {}, "`count` or `target_se`"),
        (trace, {"target_se": 0}, "`target_se` is 0"),
    ]:
        with pytest.raises(haarflow.InvalidArgument, match=message):
            haarflow.expect(f, 4, **options)
    with pytest.raises(ZeroDivisionError):
        haarflow.expect(lambda q: 1 / 0, count=2)


def test_the_command_writes_the_same_matrices():
    command("haar --dim 6 --count 3 --first 2 --columns 4 --group symplectic --float32 --out q.npy")
    assert_same_bits(np.load("q.npy"), haarflow.haar(6, 5, columns=4, group="symplectic")[2:].astype(np.complex64))
    with pytest.raises(haarflow.InvalidArgument, match="`group` symplectic"):
        haarflow.sweep(family="uniform", dim=4, group="symplectic")
