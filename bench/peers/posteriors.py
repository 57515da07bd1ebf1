"""Usage: posteriors.py SBIBM-FOLDER [OBSERVATIONS]

Posterior estimation from 10 000 simulations on two tasks of sbibm (Lueckmann et al. 2021), scored by its classifier
two-sample test against its reference samples. The folder is that of the package, as from
`pip install --no-deps --target . sbibm`. It needs haarflow, pandas and scikit-learn.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neural_network import MLPClassifier

import haarflow

SIMULATIONS = 10_000


def two_moons(theta: Any, rng: np.random.Generator) -> Any:
    angle, radius = rng.uniform(-np.pi / 2, np.pi / 2, len(theta)), rng.normal(0.1, 0.01, len(theta))
    shift = np.column_stack([-abs(theta.sum(1)), theta[:, 1] - theta[:, 0]]) / np.sqrt(2)
    return shift + np.column_stack([0.25 + radius * np.cos(angle), radius * np.sin(angle)])


def gaussian_mixture(theta: Any, rng: np.random.Generator) -> Any:
    return theta + rng.choice([1, 0.1], (len(theta), 1)) * rng.normal(size=theta.shape)


def c2st(reference: Any, drawn: Any) -> float:
    rows = (np.vstack([reference, drawn]) - reference.mean(0)) / reference.std(0, ddof=1)
    classifier = MLPClassifier((20, 20), max_iter=10_000, random_state=1)
    folds = KFold(5, shuffle=True, random_state=1)
    return float(cross_val_score(classifier, rows, np.arange(len(rows)) < len(reference), cv=folds).mean())


def main(folder: str, observations: str = "10") -> None:
    for simulate, bound in [(two_moons, 1), (gaussian_mixture, 10)]:
        rng = np.random.default_rng(0)
        theta = rng.uniform(-bound, bound, (SIMULATIONS, 2))
        training = haarflow.flow.train(np.hstack([theta, simulate(theta, rng)]), given=[3, 4])
        scores = []
        for number in range(1, int(observations) + 1):
            files = Path(folder, "tasks", simulate.__name__, "files", f"num_observation_{number}")
            reference = pd.read_csv(files / "reference_posterior_samples.csv.bz2").to_numpy()
            given = pd.read_csv(files / "observation.csv").to_numpy()
            scores.append(c2st(reference, haarflow.flow.sample(training.flow, len(reference), given=given)))
        print(f"{simulate.__name__}: C2ST {np.mean(scores):.3f}, from {min(scores):.3f} to {max(scores):.3f}", end="")
        print(f"; trained in {training.seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
