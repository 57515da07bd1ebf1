"""The coupling flow's training step in PyTorch: gather, noise, forward, backward and Adam.

Like haarflow it leaves out the last rotation, which cannot change the loss. All the ActNorms' scales are found at once,
and no row's own log-determinant is formed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

BATCH = 240


@dataclass(frozen=True)
class Form:
    """Ways to write the same network; which is fastest depends on the machine."""

    channels_last: bool = False
    rotate_by_convolution: bool = False

    def __str__(self) -> str:
        return ", ".join(name.replace("_", " ") for name, chosen in vars(self).items() if chosen) or "plain"


class Problem:
    """What haarflow_bench --export wrote: weights, data, and the rows, noise and losses of haarflow's first steps."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        def load(name: str) -> Tensor:
            return torch.from_numpy(np.load(folder / f"{name}.npy")).to(device)

        self.blocks: list[list[int]] = load("blocks").view(-1, 3).tolist()  # Channels, side and hidden width.
        self.outputs, self.bins = load("coupling").tolist()  # The subnet's for each element; 0 bins if it is affine.
        self.bound: float = load("bound").item()
        self.parameters, self.rotations = load("parameters"), load("rotations")
        self.scale, self.offset, self.noise = load("scale"), load("offset"), load("noise")
        self.dim = len(self.scale)
        self.data = load("data").view(-1, self.dim)
        self.rows, self.normals = load("rows").view(-1, BATCH), load("normals").view(-1, BATCH, self.dim)
        self.losses: list[float] = load("losses").tolist()

    def samples(self, rows: Tensor, normals: Tensor) -> Tensor:
        x = torch.addcmul(self.offset, self.data.index_select(0, rows).float(), self.scale)
        return x.addcmul_(normals, self.noise) if len(self.noise) else x


class Flow:
    def __init__(self, problem: Problem, form: Form) -> None:
        self.form, self.blocks = form, problem.blocks
        self.images = problem.data.dtype == torch.uint8
        self.layout = torch.channels_last if form.channels_last else torch.contiguous_format
        rest = problem.parameters

        def take(*shape: int) -> Tensor:
            nonlocal rest
            part, rest = rest.tensor_split([int(np.prod(shape))])
            layout = self.layout if len(shape) == 4 else torch.contiguous_format
            return part.view(shape).clone(memory_format=layout).requires_grad_()

        self.subnets: list[list[tuple[Tensor, Tensor]]] = []
        self.offsets: list[Tensor] = []
        gammas = []
        for channels, side, hidden in self.blocks:
            widths = channels // 2, hidden, hidden, problem.outputs * channels // 2
            window = () if side == 1 else (3, 3)
            self.subnets.append([(take(out, into, *window), take(out)) for into, out in pairwise(widths)])
            gammas.append(take(channels).detach())
            self.offsets.append(take(channels))
        self.gammas = torch.cat(gammas).requires_grad_()
        self.channels = [channels for channels, _, _ in self.blocks]
        self.positions = self.gammas.new_tensor([side * side for c, side, _ in self.blocks for _ in range(c)])
        squares = problem.rotations.split([c * c for c in self.channels])
        self.rotations = [q.view(c, c) for q, c in zip(squares, self.channels, strict=True)]

    def parameters(self) -> list[Tensor]:
        layers = [tensor for subnet in self.subnets for layer in subnet for tensor in layer]
        return [*layers, self.gammas, *self.offsets]

    def raw(self, h: Tensor, subnet: list[tuple[Tensor, Tensor]]) -> Tensor:
        """0.1 net(p), with the factor wherever it costs least."""
        weight, bias = subnet[-1]
        if h.dim() == 4:
            h = h.contiguous(memory_format=self.layout)
            for layer in subnet[:-1]:
                h = F.conv2d(h, *layer, padding=1).relu_()
            return F.conv2d(h, 0.1 * weight, 0.1 * bias, padding=1)
        for layer in subnet[:-1]:
            h = F.linear(h, *layer).relu_()
        return torch.addmm(bias, h, weight.T, beta=0.1, alpha=0.1)

    def rotate_image(self, u: Tensor, matrix: Tensor, shift: Tensor) -> Tensor:
        if self.form.rotate_by_convolution:
            return F.conv2d(u, matrix[:, :, None, None], shift)
        if self.form.channels_last:
            return F.linear(u.permute(0, 2, 3, 1), matrix, shift).permute(0, 3, 1, 2)
        return torch.baddbmm(shift[:, None], matrix.expand(len(u), -1, -1), u.flatten(2)).view_as(u)

    def loss(self, x: Tensor) -> Tensor:
        gains = 0.1 * F.softplus(self.gammas, beta=0.5)
        sums = []
        if self.images:
            x = x.view(-1, 1, 28, 28)
        for index, g in enumerate(gains.split(self.channels)):
            side, offset, q = self.blocks[index][1], self.offsets[index], self.rotations[index]
            while x.dim() == 4 and x.shape[-1] > max(side, 7):
                x = F.pixel_unshuffle(x, 2)
            x = x.flatten(1) if side == 1 else x.contiguous(memory_format=self.layout)
            passive, active = x.chunk(2, dim=1)
            raw_scale, shift = self.raw(passive, self.subnets[index]).chunk(2, dim=1)
            half_s = raw_scale.clone().tanh_()  # tanh is fastest on a tensor without gaps.
            sums.append(half_s.sum())
            x = torch.cat([passive, torch.addcmul(shift, active, (2 * half_s).exp_())], dim=1)
            if side > 1:
                x = self.rotate_image(x, q * g, q @ offset)  # A small rotation takes in the ActNorm.
            else:
                x = torch.addcmul(offset, x, g)
                x = F.linear(x, q) if index + 1 < len(self.blocks) else x
        log_det = 2 * torch.stack(sums).sum() + len(x) * (self.positions @ gains.log())
        return (torch.vdot(x.view(-1), x.view(-1)) / 2 - log_det) / x.numel()


class Trainer:
    """`mode` is "eager", "compiled", or on a card "graph": the eager step, captured in a CUDA graph."""

    def __init__(self, problem: Problem, flow: Flow, mode: str) -> None:
        self.problem, self.flow = problem, flow
        self.start = [parameter.detach().clone() for parameter in self.flow.parameters()]
        self.adam = torch.optim.Adam(self.flow.parameters(), lr=3e-3, fused=True, capturable=mode == "graph")
        self.rows, self.normals = problem.rows[0].clone(), problem.normals[0].clone()
        self.batches: list[Tensor] = []
        self.batch_loss: Callable[[], Tensor] = lambda: self.flow.loss(problem.samples(self.rows, self.normals))
        if mode == "compiled":
            torch.compiler.reset()
            self.batch_loss = torch.compile(self.batch_loss, fullgraph=True, dynamic=False)
        self.update = self.capture() if mode == "graph" else self.eager_update

    def eager_update(self) -> Tensor:
        self.adam.zero_grad()
        loss = self.batch_loss()
        loss.backward()
        self.adam.step()
        return loss.detach()

    def capture(self) -> Callable[[], Tensor]:
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                self.eager_update()
        torch.cuda.current_stream().wait_stream(stream)
        self.adam.zero_grad()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            loss = self.eager_update()

        def replay() -> Tensor:
            graph.replay()
            return loss

        return replay

    def restart(self) -> list[float]:
        """Goes back to the first weights, takes haarflow's first steps, and returns their losses."""
        for parameter, start in zip(self.flow.parameters(), self.start, strict=True):
            parameter.detach().copy_(start)
            for tensor in self.adam.state.get(parameter, {}).values():
                tensor.zero_()
        losses = []
        for rows, normals in zip(self.problem.rows, self.problem.normals, strict=True):
            self.rows.copy_(rows)
            self.normals.copy_(normals)
            losses.append(self.update().item())
        return losses

    def step(self) -> Tensor:
        """Returns the loss without waiting for it."""
        if not self.batches:
            self.batches = list(torch.randperm(len(self.problem.data), device=self.rows.device).split(BATCH))
        self.rows.copy_(self.batches.pop())
        if len(self.problem.noise):
            self.normals.normal_()
        return self.update()
