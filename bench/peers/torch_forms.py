"""The sweep in batched PyTorch, in the textbook form and in the factor form.

All take spectra (N, D) of mean 1 and rotations (L, R, D, D), and return S of shape (L, R, N). They get their
rotations for nothing, never stop a trajectory, and have no guard against ill-conditioning.
"""

from collections.abc import Callable

import torch
from torch import Tensor

Form = Callable[[Tensor, Tensor], Tensor]


def times_rotation(matrices: Tensor, q: Tensor) -> Tensor:
    """Each of (R, N, D, D) times the adjoint of its rotation, as one tall product for each rotation."""
    return torch.bmm(matrices.reshape(len(q), -1, q.shape[-1]), q.mH).view(matrices.shape)


def diagonal_start(entries: Tensor, rotations: Tensor) -> Tensor:
    return torch.diag_embed(entries.to(rotations.dtype)).repeat(rotations.shape[1], 1, 1, 1)


def textbook(spectra: Tensor, rotations: Tensor) -> Tensor:
    """Rotate, invert, Schur complement, slogdet; all on the two blocks alone where that is enough."""
    dim = spectra.shape[1]
    p = dim - dim // 2
    cov = diagonal_start(spectra, rotations)
    values = []
    for q in rotations:
        cov = times_rotation(times_rotation(cov, q).mH, q)
        passive, cross, active = cov[..., :p, :p], cov[..., p:, :p], cov[..., p:, p:]
        active -= cross @ torch.linalg.inv_ex(passive).inverse @ cross.mH
        cross.zero_()
        cov[..., :p, p:].zero_()
        scale = cov.diagonal(dim1=-2, dim2=-1).real.rsqrt()
        for block, by in (passive, scale[..., :p]), (active, scale[..., p:]):
            block *= by[..., :, None] * by[..., None, :]
        values.append(-(torch.linalg.slogdet(passive).logabsdet + torch.linalg.slogdet(active).logabsdet) / 2)
    return torch.stack(values)


def factor(spectra: Tensor, rotations: Tensor) -> Tensor:
    """Keeps U = L*, which is how PyTorch lays out the Cholesky factor L, so that no step copies it."""
    dim = spectra.shape[1]
    p = dim - dim // 2
    upper = diagonal_start(spectra.sqrt(), rotations)
    values = []
    for q in rotations:
        g = times_rotation(upper, q)
        # The transpose of a Hermitian matrix is its conjugate, so this factor's transpose is L*.
        upper = torch.linalg.cholesky_ex((g.mH @ g).mT).L.mT
        upper[..., :p, p:].zero_()
        upper *= (upper * upper.conj()).real.sum(-2, keepdim=True).rsqrt_()
        values.append(-upper.diagonal(dim1=-2, dim2=-1).real.log().sum(-1))
    return torch.stack(values)


def factor_blocks(spectra: Tensor, rotations: Tensor) -> Tensor:
    """The factor form without its products with zero blocks: fewer flop, in more calls."""
    inputs, dim = spectra.shape
    p = dim - dim // 2
    sides = slice(0, p), slice(p, dim)
    blocks = [diagonal_start(spectra[:, side].sqrt(), rotations) for side in sides]
    values = []
    for q in rotations:
        g1, g2 = (
            torch.bmm(block.reshape(len(q), -1, block.shape[-1]), q[..., side].mH).view(len(q) * inputs, -1, dim)
            for block, side in zip(blocks, sides, strict=True)
        )
        upper = torch.linalg.cholesky_ex(torch.bmm(g1.mH, g1).baddbmm_(g2.mH, g2).mT).L.mT
        blocks = [u * (u * u.conj()).real.sum(-2, keepdim=True).rsqrt_() for u in (upper[:, s, s] for s in sides)]
        first, second = (block.diagonal(dim1=-2, dim2=-1).real.log().sum(-1) for block in blocks)
        values.append(-(first + second).view(len(q), inputs))
    return torch.stack(values)


def haar(count: int, dim: int, device: torch.device) -> Tensor:
    """randn, QR and the sign fix."""
    q: Tensor
    q, r = torch.linalg.qr(torch.randn(count, dim, dim, dtype=torch.float64, device=device))
    return q.mul_(r.diagonal(dim1=-2, dim2=-1).sign()[:, None, :])


FORMS: dict[str, Form] = {"textbook": textbook, "factor": factor, "blocks": factor_blocks}
