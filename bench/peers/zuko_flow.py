"""The flow of torch_flow.py for a table, with zuko's rational-quadratic spline as its coupling."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_flow import Flow, Form, Problem
from zuko.transforms import MonotonicRQSTransform

EPSILON = 1e-3


class Spline(MonotonicRQSTransform):  # type: ignore[misc]
    """zuko's spline through haarflow's knots. Its own constructor would soft-clip the raw values, at more cost."""

    def __init__(self, raw: Tensor, axis: int, bins: int, bound: float) -> None:
        torch.distributions.Transform.__init__(self)
        widths, heights, slopes = raw.split([bins, bins, bins - 1], axis)
        inner = (0, 0) if axis == -2 else ()

        def knots(lengths: Tensor) -> Tensor:
            shares = EPSILON + (1 - bins * EPSILON) * lengths.softmax(axis)
            return (2 * bound * F.pad(shares.cumsum(axis), (*inner, 1, 0)) - bound).movedim(axis, -1)

        self.horizontal, self.vertical = knots(widths), knots(heights)
        slopes = EPSILON + (1 - EPSILON) * F.softplus(slopes + math.log(math.e - 1))
        self.derivatives = F.pad(slopes, (*inner, 1, 1), value=1).movedim(axis, -1)


class SplineFlow(Flow):
    """With `form.channels_last`, each element's raw values are neighbours, as in zuko's own flows."""

    def __init__(self, problem: Problem, form: Form) -> None:
        super().__init__(problem, form)
        self.bins, self.bound = problem.bins, problem.bound
        for subnet in self.subnets if form.channels_last else ():
            for tensor in subnet[-1]:
                values = tensor.detach()
                values.copy_(values.unflatten(0, (problem.outputs, -1)).transpose(0, 1).flatten(0, 1).clone())

    def loss(self, x: Tensor) -> Tensor:
        gains = 0.1 * F.softplus(self.gammas, beta=0.5)
        sums = []
        for index, g in enumerate(gains.split(self.channels)):
            passive, active = x.chunk(2, dim=1)
            raw = self.raw(passive, self.subnets[index])
            shape, axis = ((active.shape[1], -1), -1) if self.form.channels_last else ((-1, active.shape[1]), -2)
            y, log_slopes = Spline(raw.unflatten(1, shape), axis, self.bins, self.bound).call_and_ladj(active)
            sums.append(log_slopes.sum())
            x = torch.addcmul(self.offsets[index], torch.cat([passive, y], dim=1), g)
            x = F.linear(x, self.rotations[index]) if index + 1 < len(self.blocks) else x
        log_det = torch.stack(sums).sum() + len(x) * gains.log().sum()
        return (torch.vdot(x.view(-1), x.view(-1)) / 2 - log_det) / x.numel()
