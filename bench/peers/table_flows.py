"""Usage: table_flows.py [--threads N] TABLE.csv...

Sets haarflow's default flow against a Gaussian mixture and zuko's neural spline flow, by the log-likelihood of unseen
rows and by the time of the fit, and checks its samples. It needs haarflow, pandas, scikit-learn and zuko.
"""

import argparse
import copy
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import haarflow

Scorer = Callable[[Any], Any]


def dequantised(table: Any, seed: int = 0) -> tuple[Any, Any]:
    """Four fifths and a fifth of the numbers, each spread evenly over its last decimal."""
    rng = np.random.default_rng(seed)
    x = np.array(table.select_dtypes("number").dropna().loc[:, lambda kept: kept.nunique() > 1], float)
    for column in x.T:
        digits = next((d for d in range(8) if np.allclose(column, column.round(d), rtol=1e-12, atol=0)), 8)
        column += 10.0**-digits * rng.uniform(-0.5, 0.5, len(column))
    x = x[rng.permutation(len(x))]
    return x[len(x) // 5 :], x[: len(x) // 5]


def fit_mixture(train: Any, held_out: Any) -> Scorer:
    from sklearn.mixture import GaussianMixture

    best, least, misses = None, -np.inf, 0
    for count in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64):
        ridges = (1e-6, 1e-4, 1e-2) if len(train) < 5000 else (1e-6,)
        fits = [GaussianMixture(count, reg_covar=ridge, random_state=0).fit(train) for ridge in ridges]
        score, fit = max(((fit.score(held_out), fit) for fit in fits), key=lambda pair: pair[0])
        best, least, misses = (fit, score, 0) if score > least else (best, least, misses + 1)
        if misses == 3:
            break
    assert best is not None
    return lambda rows: best.score_samples(rows)


def fit_zuko(train: Any, held_out: Any) -> Scorer:
    """Its default NSF, by Adam at 1e-3, until 20 epochs bring no better held-out loss."""
    import torch
    import zuko

    torch.manual_seed(0)
    train, held_out = (torch.tensor(rows, dtype=torch.float32) for rows in (train, held_out))
    flow = zuko.flows.NSF(train.shape[1])
    optimizer = torch.optim.Adam(flow.parameters(), 1e-3)
    best, least, misses = flow, np.inf, 0
    for _ in range(300):
        for batch in train[torch.randperm(len(train))].split(240):
            optimizer.zero_grad()
            (-flow().log_prob(batch).mean()).backward()
            optimizer.step()
        with torch.no_grad():
            loss = -flow().log_prob(held_out).mean().item()
        best, least, misses = (copy.deepcopy(flow), loss, 0) if loss < least else (best, least, misses + 1)
        if misses == 20:
            break
    return lambda rows: best().log_prob(torch.tensor(rows, dtype=torch.float32)).detach().numpy()


def score_peer(fit: Callable[[Any, Any], Scorer], train: Any, unseen: Any) -> tuple[float, float]:
    """The mean log-density of the unseen rows, and the seconds of the fit. A tenth of the rows choose the model."""
    mean, deviation, held = train.mean(0), train.std(0), len(train) // 10
    start = time.perf_counter()
    scorer = fit((train[held:] - mean) / deviation, (train[:held] - mean) / deviation)
    seconds = time.perf_counter() - start
    return float(scorer((unseen - mean) / deviation).mean() - np.log(deviation).sum()), seconds


def check_samples(table: Any, drawn: Any) -> str:
    """The invalid cells, how far out the samples reach, and the extremes of their interquartile ranges' ratios."""
    numbers, text = table[drawn.columns].select_dtypes("number"), table[drawn.columns].select_dtypes(exclude="number")
    x, y = numbers.to_numpy(float), drawn[numbers.columns].to_numpy(float)
    invalid = (~np.isfinite(y) | (y < 0) & (x >= 0).all(0) | (y % 1 != 0) & (x % 1 == 0).all(0)).sum()
    invalid += sum((~drawn[name].astype(str).isin(text[name].astype(str))).sum() for name in text)
    far = [np.nanmax(abs(rows - x.mean(0)) / x.std(0)) for rows in (x, y)]
    ranges = [np.subtract(*np.quantile(rows, [0.75, 0.25], 0)) for rows in (x, y)]
    ratios = np.where(ranges[0] == ranges[1], 1, ranges[1] / ranges[0])
    return f"{invalid} invalid, {far[1] / far[0]:.1f} times as far, IQR {ratios.min():.2f} to {ratios.max():.2f}"


def main() -> None:
    import torch
    from threadpoolctl import threadpool_limits

    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    threadpool_limits(arguments.threads)
    warnings.simplefilter("ignore")
    for path in arguments.tables:
        table = pd.read_csv(path)
        train, unseen = dequantised(table)
        ours = haarflow.flow.train(train, threads=arguments.threads)
        scores = {"haarflow": (ours.flow.log_prob(unseen).mean(), ours.seconds)}
        scores |= {"mixture": score_peer(fit_mixture, train, unseen), "zuko": score_peer(fit_zuko, train, unseen)}
        drawn = haarflow.flow.sample(haarflow.flow.train(table).flow, 20_000, as_table=True)
        print(f"{path.stem}, {len(table)} rows: {check_samples(table, pd.DataFrame(drawn))}")
        print(*(f"  {name} {score:.2f} in {seconds:.1f} s" for name, (score, seconds) in scores.items()), flush=True)


if __name__ == "__main__":
    main()
