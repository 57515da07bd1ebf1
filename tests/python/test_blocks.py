"""Other blocks than the paper's, and grids that compare them."""

from pathlib import Path

import numpy as np
import pytest
from conftest import assert_is_file, assert_same_bits, command, covariances, samples

import haarflow

STRUCTURED = ("hadamard", "butterfly", "householder")
GRID = {"dim": [4, 6], "active": [0, 2], "group": ["orthogonal", "householder"], "best_of": [1, 3]}
SMALL = {"vary": 1, "layers": 3, "rotations": 4, "reflections": 2}


@pytest.mark.parametrize(("group", "dim", "limit"), [("orthogonal", 8, 8 / 10), ("unitary", 5, 5 / 6)])
def test_gaussianization_has_its_limiting_ratio(group, dim, limit):
    result = haarflow.sweep(spectra=1 + 1e-4 * np.arange(dim), active=0, group=group, layers=3, target_se=5e-4)
    assert result.limiting_ratio == pytest.approx(limit, rel=1e-15) and result.bounds is None
    assert np.all(abs(result.layers["ratio_mean"] - limit)[1:] < 4 * result.layers["ratio_se"][1:])


@pytest.mark.parametrize("dim", [2, 12, 16])
@pytest.mark.parametrize("group", STRUCTURED)
def test_a_sweep_takes_the_rotations_that_haar_gives_and_shows_no_bound(group, dim):
    q = haarflow.haar(dim, 3, layers=2, group=group)
    np.testing.assert_allclose(q @ q.swapaxes(2, 3), np.broadcast_to(np.eye(dim), q.shape), atol=1e-14)
    drawn = haarflow.sweep(covariance=covariances(2, dim), layers=2, rotations=3, group=group)
    replayed = haarflow.sweep(covariance=covariances(2, dim), rotation_file=q)
    np.testing.assert_allclose(drawn.trajectories, replayed.trajectories, 1e-10)
    assert drawn.bounds is None and np.isnan([drawn.limiting_ratio, *drawn.layers["unitary_mean"]]).all()


def test_each_structure_shows_in_its_matrices():
    np.testing.assert_allclose(abs(haarflow.haar(16, 5, group="hadamard")), 0.25, 1e-15)
    np.testing.assert_allclose(np.linalg.det(haarflow.haar(11, 5, group="butterfly")), 1, 1e-13)
    reflected = haarflow.haar(9, 5, group="householder", reflections=3)
    assert np.linalg.matrix_rank(reflected - np.eye(9), 1e-9).tolist() == [3] * 5


def test_the_best_of_several_is_never_worse_than_the_first():
    one, best = (haarflow.sweep(dim=8, vary=2, layers=1, best_of=count) for count in (1, 8))
    assert np.all(best.trajectories <= one.trajectories) and best.bounds is None and np.isnan(best.limiting_ratio)
    assert np.mean(best.trajectories[..., 1] == one.trajectories[..., 1]) < 0.25


@pytest.mark.parametrize(
    "options",
    [{"active": 0}, {"best_of": 4}, {"group": "permutation", "best_of": 3}, *({"group": g} for g in STRUCTURED)],
)
def test_exported_blocks_whiten_the_data_as_the_analysis_says(options):
    x = samples(500, 6)
    found = haarflow.analyze(x, target=0.03, export="blocks.npz", **options)
    blocks = np.load("blocks.npz")
    assert len(blocks["Q"]) == found.blocks.fewest and np.isnan(found.blocks.guaranteed_log10)
    for matrix, offset in zip(blocks["matrix"], blocks["offset"], strict=True):
        x = x @ matrix.T + offset
    s = -np.linalg.slogdet(np.cov(x.T, bias=True))[1] / 2
    np.testing.assert_allclose([s, blocks["s"][-1]], found.layers["s_min"][found.blocks.fewest], rtol=1e-8)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"reflections": 2}, "only for `group` householder"),
        ({"group": "householder", "reflections": 0}, "`reflections`"),
        ({"best_of": [1, 0]}, "`best_of`"),
        ({"dim": [8, 4], "active": 5}, "at dimension 4"),
        ({"group": ["hadamard"] * 2}, "hadamard-best1 twice"),
        ({"dim": [4, 6], "spectra": [1.0, 2.0]}, "cannot go with `spectra`"),
        ({"active": range(40), "best_of": range(1, 40)}, "from 1 to 1000"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(options, words):
    with pytest.raises(haarflow.InvalidArgument, match=words):
        haarflow.sweep_grid(**options, out="run")
    assert not Path("run").exists()


def test_a_grid_holds_each_combinations_sweep():
    lists = "--dim 4,6 --active 0,2 --group orthogonal,householder --best-of 1,3"
    command(f"sweep {lists} --vary 1 --layers 3 --rotations 4 --reflections 2 --out run")
    result = haarflow.sweep_grid(**GRID, **SMALL)
    assert_is_file(result.grid, "run/grid.csv")
    assert [values[13] for values in result.cells.values()] == [6, 2, "orthogonal", 3]
    alone = haarflow.sweep(dim=6, active=2, best_of=3, **SMALL | {"reflections": None})
    assert_same_bits(result.sweeps[13].trajectories, alone.trajectories)
    assert_same_bits(np.load("run/dim6-active2-orthogonal-best3/trajectories.npy"), alone.trajectories)
    assert "householder, best of 3" in Path("run/grid.svg").read_text() and Path("run/dimensions.pdf").exists()


def test_a_grid_is_merged_extended_and_replaced_as_a_sweep_is():
    given = {"dim": [4, 6], "vary": 1, "layers": 3, "no_figures": True}
    for shard in range(2):
        haarflow.sweep_grid(**given, rotations=5, shard=(shard, 2), out=f"s{shard}")
    haarflow.merge(["s1", "s0"], out="run", no_figures=True)
    assert_is_file(haarflow.sweep_grid(**given, rotations=5).grid, "run/grid.csv", rtol=1e-12)
    haarflow.sweep_grid(**given, rotations=8, out="run", resume=True)
    assert_is_file(haarflow.sweep_grid(**given, rotations=8).grid, "run/grid.csv", rtol=1e-12)

    haarflow.sweep(**given | {"dim": 6}, rotations=20, out="run/dim6-active3-orthogonal-best1", resume=True)
    with pytest.raises(haarflow.InvalidArgument, match=r"dim6.* has 20 trajectories"):
        haarflow.sweep_grid(**given, rotations=10, out="run", resume=True)
    assert np.load("run/dim4-active2-orthogonal-best1/trajectories.npy").shape[1] == 8

    def interrupt(progress):
        if progress.unit == "sweeps" and progress.done == 1:
            raise KeyboardInterrupt

    before, other = Path("run/grid.csv").read_bytes(), given | {"dim": [5, 7], "out": "run"}
    with pytest.raises(haarflow.InvalidArgument, match="it was run with `dim` 4,6, not 5,7"):
        haarflow.sweep_grid(**other, resume=True)
    with pytest.raises(KeyboardInterrupt):
        haarflow.sweep_grid(**other, force=True, progress=interrupt)
    assert Path("run/grid.csv").read_bytes() == before
    haarflow.sweep_grid(**other, resume=True)
    assert sorted(path.name[:4] for path in Path("run").iterdir()) == ["dim5", "dim7", "grid", "run."]
