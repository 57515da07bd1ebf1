"""Standard errors are honest, a target is met, and a run that is extended equals one longer run."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import assert_is_file, assert_same_bits, command, read_csv

import haarflow

RESULTS = ("layers.csv", "inputs.csv", "quantiles.csv", "histograms.csv", "trajectories.npy", "covariances.npy")
SMALL = {"family": "log-uniform", "dim": 6, "vary": 2, "layers": 4, "no_figures": True}


def results_in(folder):
    return {name: Path(folder, name).read_bytes() for name in RESULTS if Path(folder, name).exists()}


def record_of(folder):
    return json.loads(Path(folder, "run.json").read_text())


def spectra(count, dim):
    """Their conditions differ, and so do their mean ratios."""
    return np.geomspace(1, np.geomspace(1000, 2, count), dim, axis=1)


@pytest.mark.parametrize(
    ("dim", "inputs", "options", "group_size"),
    [
        (6, 1, {"rotations": 200, "grouped": True}, 4),
        (6, 1, {"target_se": 0.012}, 4),
        (6, 2, {"rotations": 101, "grouped": True, "stop": 0.1}, 4),
        (6, 40, {"rotations": 4, "independent": True}, 1),
        (8, 1, {"rotations": 64, "group": "butterfly"}, 1),
        (12, 70, {"rotations": 5, "grouped": True}, 8),
        (48, 1, {"rotations": 512, "grouped": True}, 16),
    ],
)
def test_the_spread_over_200_seeds_is_the_reported_error(dim, inputs, options, group_size):
    given = {"spectra": spectra(inputs, dim), "layers": 3, "no_bounds": True, "threads": 1}
    runs = [haarflow.sweep(**given, **options, seed=seed) for seed in range(200)]
    assert runs[0].group_size == group_size
    for table, name in (("layers", "ratio_mean"), ("inputs", "s_mean")):
        means, errors = (np.array([getattr(run, table)[key][1:4] for run in runs]) for key in (name, name[:-4] + "se"))
        np.testing.assert_allclose(means.std(axis=0, ddof=1) / np.sqrt((errors**2).mean(axis=0)), 1, rtol=0.15)


def test_grouped_trajectories_have_the_means_of_independent_ones():
    given = {"spectra": spectra(1, 8), "layers": 6, "rotations": 40_000, "no_bounds": True}
    for group in ("orthogonal", "unitary"):
        a, b = (haarflow.sweep(**given, group=group, **{name: True}).layers for name in ("grouped", "independent"))
        assert np.all(abs(a["ratio_mean"] - b["ratio_mean"])[1:] < 4 * np.hypot(a["ratio_se"], b["ratio_se"])[1:])


@pytest.mark.parametrize("options", [{"rotations": 63}, {"rotations": 200, "group": "special-orthogonal"}])
def test_too_few_groups_and_other_groups_are_independent(options):
    grouped, independent = (haarflow.sweep(**SMALL, **options, **{name: True}) for name in ("grouped", "independent"))
    assert grouped.group_size == 1
    assert_same_bits(grouped.trajectories, independent.trajectories)


@pytest.mark.parametrize("out", [None, "run"])
def test_a_target_stops_at_a_point_that_the_seed_alone_decides(out):
    kept = {"keep_covariances": [2], "grouped": True}
    result = haarflow.sweep(**SMALL, **kept, target_se=0.01, rotations=5000, out=out)
    assert result.target_met and 0.008 < result.largest_se == result.layers["ratio_se"][1:].max() <= 0.01
    fixed = haarflow.sweep(**SMALL, **kept, rotations=result.rotations)
    assert_same_bits(result.trajectories, fixed.trajectories)
    assert_same_bits(result.covariances, fixed.covariances)
    assert haarflow.sweep(**SMALL, target_se=0.01, chunk=5, threads=1).rotations == result.rotations


def test_a_target_needs_32_groups_and_is_not_held_up_by_rare_layers():
    assert haarflow.sweep(**SMALL, target_se=1).rotations == 64
    assert haarflow.sweep(**SMALL, target_se=1, grouped=False).rotations == 32
    result = haarflow.sweep(**SMALL | {"layers": 40}, target_se=0.03, stop=1e-3)
    is_rare = result.layers["count"] < result.layers["count"][0] / 10
    assert result.target_met and np.nanmax(result.layers["ratio_se"][is_rare]) > 0.03


@pytest.mark.parametrize(("target", "cap", "words"), [(1e-4, 100, "at the cap"), (1, 8, "trusted from 17")])
def test_a_missed_target_is_reported(target, cap, words):
    with pytest.warns(haarflow.HaarflowWarning, match=f"is missed.*{words}"):
        result = haarflow.sweep(**SMALL, target_se=target, rotations=cap, out="run")
    assert (result.target_met, result.rotations, record_of("run")["target_met"]) == (False, cap, False)


@pytest.mark.parametrize(
    ("common", "first", "then", "is_reused"),
    [
        ({"keep_covariances": [1]}, {"rotations": 5}, {"rotations": 12}, True),
        ({"grouped": True}, {"rotations": 71}, {"rotations": 150, "quantiles": [0.9], "histograms": True}, True),
        ({"grouped": True}, {"rotations": 10}, {"rotations": 150}, False),
        ({"no_bounds": True, "independent": True}, {"rotations": 1000}, {"rotations": 2**17 + 1}, True),
        ({}, {"target_se": 0.02}, {"target_se": 0.005}, True),
        ({"rotations": 3000}, {"target_se": 0.02}, {"target_se": 0.005}, True),
        ({"rotations": 9}, {}, {"quantiles": [0.1]}, True),
    ],
)
def test_an_extended_run_has_the_bits_of_one_longer_run(common, first, then, is_reused):
    short = haarflow.sweep(**SMALL, **common, **first, out="grown")
    haarflow.sweep(**SMALL, **common, **then, out="grown", resume=True)
    haarflow.sweep(**SMALL, **common, **then, out="whole")
    assert results_in("grown") == results_in("whole")
    assert record_of("grown")["resumed_trajectories"] == 2 * short.rotations * is_reused
    assert {path.name for path in Path("grown").iterdir()} == {*record_of("whole")["files"], "run.json"}


def test_asking_for_less_or_for_something_else_is_refused_and_changes_nothing():
    haarflow.sweep(**SMALL, target_se=0.02, out="run")
    before = results_in("run")
    for options, words in (({"rotations": 3}, "it has .* already"), ({"target_se": 0.01, "seed": 1}, "it was run")):
        with pytest.raises(haarflow.InvalidArgument, match=f"cannot resume run: {words}"):
            haarflow.sweep(**SMALL, **options, out="run", resume=True)
    assert results_in("run") == before


def test_an_extension_loses_no_file_and_no_work():
    haarflow.sweep(**SMALL, rotations=100, quantiles=[0.9], histograms=True, out="run")
    first = results_in("run")["trajectories.npy"]
    finished = 100
    for options in ({"target_se": 0.01}, {"rotations": 2000}):
        result = haarflow.sweep(**SMALL, **options, out="run", resume=True)
        assert result.quantiles["quantile"][0] == 0.9 and result.histograms["count"].any()
        assert Path("run/first_trajectories.npy").read_bytes() == first
        assert record_of("run")["resumed_trajectories"] == 2 * finished
        finished = result.rotations


@pytest.mark.parametrize("is_extension", [False, True])
def test_a_target_that_proves_too_ambitious_can_be_raised(is_extension):
    def interrupt(progress):
        if progress.unit == "steps" and progress.done > 100_000:
            raise KeyboardInterrupt

    if is_extension:
        haarflow.sweep(**SMALL, target_se=0.05, out="run")
    with pytest.raises(KeyboardInterrupt):
        haarflow.sweep(**SMALL, target_se=1e-7, out="run", resume=True, progress=interrupt)
    result = haarflow.sweep(**SMALL, target_se=0.01, out="run", resume=True)
    assert result.target_met and record_of("run")["resumed_trajectories"] > 20_000


def test_a_run_without_its_checkpoint_is_run_again_and_a_damaged_array_is_refused():
    haarflow.sweep(**SMALL, rotations=5, out="run")
    shutil.copytree("run", "damaged")
    np.load("damaged/trajectories.npy", "r+")[1, 2, 3] = 0.5
    with pytest.raises(haarflow.InvalidArgument, match=r"trajectories\.npy beside it is damaged"):
        haarflow.sweep(**SMALL, rotations=9, out="damaged", resume=True)
    Path("run/checkpoint.safetensors").unlink()
    grown = haarflow.sweep(**SMALL, rotations=9, out="run", resume=True)
    assert_same_bits(grown.trajectories, haarflow.sweep(**SMALL, rotations=9).trajectories)


def test_shards_that_cut_groups_merge_into_a_run_that_can_be_extended():
    given = SMALL | {"grouped": True, "quantiles": [0.01], "histograms": True}
    for shard in range(3):
        haarflow.sweep(**given, rotations=100, shard=(shard, 3), out=f"s{shard}")
    haarflow.merge(["s0", "s1", "s2"], out="merged", no_figures=True)
    for rotations in (100, 131):
        merged = haarflow.sweep(**given, rotations=rotations, out="merged", resume=True)
        whole = haarflow.sweep(**given, rotations=rotations)
        assert_same_bits(merged.trajectories, whole.trajectories)
        for name in ("layers", "inputs", "quantiles", "histograms"):
            assert_is_file(getattr(whole, name), f"merged/{name}.csv", rtol=1e-12)
    assert record_of("merged")["resumed_trajectories"] == 200


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target_se": 0}, "finite and positive"),
        ({"target_se": 0.1, "shard": (0, 2), "out": "run"}, "`target_se` cannot go with `shard`"),
        ({"target_se": 0.1, "keep_trajectories": True}, "give `rotations` as a cap"),
        ({"target_se": 0.1, "rotation_file": np.eye(6)[None, None]}, "cannot go with `rotation_file`"),
        ({"grouped": True, "independent": True}, "two designs"),
        ({"quantiles": [95]}, "from 0 to 1"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(haarflow.InvalidArgument, match=words):
        haarflow.sweep(**SMALL, **options)


@pytest.mark.parametrize(("rotations", "tolerance"), [(999, 1e-13), (2**17 + 1, 1e-3)])
def test_quantiles_and_histograms_are_numpys(rotations, tolerance):
    shares = [0, 0.001, 0.3, 0.99, 1]
    result = haarflow.sweep(**SMALL, rotations=rotations, stop=0.05, no_bounds=True, quantiles=shares, histograms=True)
    s = result.trajectories.reshape(-1, 5)
    for layer in range(1, 5):
        ratios = s[:, layer] / s[:, layer - 1]
        for name, values in (("s", np.nan_to_num(s[:, layer])), ("ratio", ratios[~np.isnan(ratios)])):
            found = result.quantiles[name][result.quantiles["layer"] == layer]
            np.testing.assert_allclose(
                found, np.quantile(values, shares), tolerance, tolerance * (name == "ratio") / 10
            )
            rows = (result.histograms["layer"] == layer) & (result.histograms["quantity"] == name)
            low, high, count = (result.histograms[column][rows] for column in ("low", "high", "count"))
            assert count.sum() == len(values) and 8 < len(count) <= 65
            inside = [((a <= values) & (values < b) | (values == a)).sum() for a, b in zip(low, high, strict=True)]
            assert count.tolist() == inside


def test_the_command_writes_the_distributions_and_their_figures():
    command("sweep --dim 6 --vary 2 --layers 5 --target-se 0.02 --quantiles 0.99,0.5 --histograms --out run")
    result = haarflow.sweep(dim=6, vary=2, layers=5, target_se=0.02, quantiles=[0.5, 0.99], histograms=True)
    for name in ("quantiles", "histograms"):
        assert_is_file(getattr(result, name), f"run/{name}.csv")
        assert Path(f"run/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert f"{name}.svg" in Path("run/report.html").read_text()
    assert read_csv("run/layers.csv")["ratio_se"].max() == record_of("run")["largest_se"] <= 0.02
