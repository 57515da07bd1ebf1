"""A user's script. It prints the paper's sweep as the command does: layer, count, mean S, mean ratio."""

import haarflow

layers = haarflow.sweep(no_bounds=True).layers
for layer, count, s, ratio in zip(*(layers[name] for name in ("layer", "count", "s_mean", "ratio_mean")), strict=True):
    print(f"{layer} {count} {s:.3e} {ratio:.4f}")
