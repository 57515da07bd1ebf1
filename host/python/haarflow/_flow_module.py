"""A trained flow as a PyTorch module. Only `Flow.module` and unpickling import this, and with it PyTorch."""

from __future__ import annotations

from typing import Any

import torch

from . import _core
from ._arrays import on_host
from ._call import Call
from ._flow_results import Flow
from ._like import placed_like
from .flow import sample


class _LatentsCall(Call):
    """An evaluation of which only the latents are wanted, so that it does not matter whether they have an S."""

    def warn(self, message: str) -> None:
        if not message.startswith(("S needs more rows", "the covariance of the latents")):
            super().warn(message)


class FlowModule(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """A fixed `flow`, without parameters or gradients. Results have their input's device and floating type."""

    def __init__(self, flow: Flow, *, backend: str = "auto", threads: int = 0) -> None:
        super().__init__()
        self.flow = flow
        self._options: dict[str, Any] = {"backend": backend, "threads": threads}
        self.register_buffer("_like", torch.empty(0), persistent=False)  # Follows `to`, for `sample`.

    def forward(self, x: torch.Tensor) -> Any:
        """The latents, of shape (N, flow.dim), of N rows or images; or the latent of one."""
        with _LatentsCall(self._options, double=False) as call:
            data, is_one = self.flow._read(call, x)
            latents = _core.evaluate(call, self.flow._native, data, {"noise": 0, "keep_latents": True})["latents"]
        return placed_like(x if torch.is_tensor(x) else self._like, latents[0] if is_one else latents)

    def inverse(self, z: torch.Tensor, *, given: Any = None) -> Any:
        """The rows that have the latents `z`. `given` is as for `haarflow.flow.sample`."""
        latents = on_host("z", z)
        is_one = latents.ndim == 1
        rows = sample(self.flow, latents=latents[None] if is_one else latents, given=given, **self._options)
        return placed_like(z if torch.is_tensor(z) else self._like, rows[0] if is_one else rows)

    def log_prob(self, x: torch.Tensor) -> Any:
        """As `Flow.log_prob`."""
        return self.flow.log_prob(x, **self._options)

    def sample(self, count: int, *, given: Any = None, temperature: float | None = None) -> Any:
        """As `haarflow.flow.sample`, with the module's device and type. PyTorch's generator gives the seed."""
        seed = int(torch.randint(2**53, (), device="cpu"))
        return sample(
            self.flow, count, given=given, temperature=temperature, seed=seed, like=self._like, **self._options
        )

    def get_extra_state(self) -> torch.Tensor:
        """Its model.safetensors as a tensor of bytes, which `torch.load` takes with `weights_only`."""
        return torch.frombuffer(bytearray(bytes(self.flow)), dtype=torch.uint8)

    def set_extra_state(self, state: torch.Tensor) -> None:
        self.flow = Flow(on_host("state_dict", state).tobytes())

    def extra_repr(self) -> str:
        return repr(self.flow)
