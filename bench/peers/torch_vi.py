"""The descents of a logistic regression as batched PyTorch, with either of two rules for the wide expectations."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

# From the means, the standard deviations and whether S is wanted, to S if it is, and else to P and W: (1 or 2, rows).
Rule = Callable[[Tensor, Tensor, bool], Tensor]
ROOT_2PI = math.sqrt(2 * math.pi)


def grid(first: float, count: int, step: float, device: torch.device) -> Tensor:
    return step * (first + torch.arange(count, dtype=torch.float64, device=device))


def narrow_rule(device: torch.device) -> Rule:
    u = grid(-23, 47, 0.4, device)
    weights = 0.4 * torch.exp(-u * u / 2) / ROOT_2PI

    def rule(a: Tensor, s: Tensor, softplus: bool) -> Tensor:
        t = torch.addcmul(a[:, None], s[:, None], u)
        if softplus:
            return (torch.nn.functional.softplus(t, threshold=40) @ weights)[None]
        p = t.sigmoid_() @ weights
        return torch.stack([p, p - t.square_() @ weights])

    return rule


def textbook_rule(device: torch.device) -> Rule:
    """201 nodes of a logistic variable, under the normal's functions."""
    v = grid(-100, 201, 0.4, device)
    weights = 0.4 * v.sigmoid() * (-v).sigmoid()

    def rule(a: Tensor, s: Tensor, softplus: bool) -> Tensor:
        x = (v - a[:, None]).mul_((math.sqrt(0.5) / s)[:, None])
        twice_below = x.erfc()
        spread = x.square_().clamp_(max=700).neg_().exp_() @ weights / ROOT_2PI
        p = twice_below @ weights / 2
        return (
            (a * p - twice_below @ (v * weights) / 2 + s * spread)[None] if softplus else torch.stack([p, spread / s])
        )

    return rule


def saddle_rule(device: torch.device) -> Rule:
    """haarflow's: 14 nodes on a line through the saddle point, and the residues. S is rare, and takes the other."""
    u, k = grid(0.5, 14, 0.6, device), grid(-4, 14, 1, device)
    weights = 0.6 * torch.exp(-u * u / 2)
    side = torch.where(k > 0, 1, -1)
    signs = side * (2 * (k % 2) - 1)
    by_pole = torch.stack([signs, signs * k])
    textbook = textbook_rule(device)

    def rule(a: Tensor, s: Tensor, softplus: bool) -> Tensor:
        if softplus:
            return textbook(a, s, True)
        r = a.abs() / s
        c = r / s
        sine, cosine, height = (math.pi * c).sin(), (math.pi * c).cos(), (r * r / -2).exp() / s
        sh = torch.outer(math.pi * u, 1 / s).exp_()
        ch = sh.reciprocal().add_(sh).mul_(0.5)
        sh -= ch
        below = torch.addcmul(sine * sine, sh, sh)
        p = weights @ ch.div_(below) * sine * height
        w = c * p + (weights * u) @ sh.div_(below) * cosine * height / s
        x = torch.outer(k, s).sub_(r)
        residues = torch.addcmul(r * r / -2, x, x, value=0.5).clamp_(-700, 700).exp_()
        x *= side[:, None]
        far = x > 4.8
        residues *= x.mul_(-2 * math.pi / 0.6).clamp_(min=-700).sigmoid_()
        sums = by_pole @ residues.masked_fill_(far, 0)
        p += sums[0]
        return torch.stack([torch.where(a > 0, 1 - p, p), w + sums[1]])

    return rule


WIDE_RULES = {"textbook": textbook_rule, "saddle point": saddle_rule}


class Descents:
    """`z` holds the rows -y x. Each of the two products with the rows is one GEMM over all members and a triangle."""

    def __init__(self, z: Tensor, wide: str, block: int) -> None:
        self.z, self.block, self.dim = z, block, z.shape[1]
        self.rules = narrow_rule(z.device), WIDE_RULES[wide](z.device)
        self.smoothness = 1 + float(torch.linalg.eigvalsh(z.T @ z)[-1]) / 4
        self.eye = torch.eye(self.dim, dtype=z.dtype, device=z.device)
        i, j = torch.tril_indices(self.dim, self.dim, device=z.device)
        self.pairs = z[:, i] * z[:, j]
        self.doubled_pairs = (self.pairs * (2 - self.eye[i, j])).T.contiguous()
        self.pack = i * self.dim + j
        unpack = torch.empty_like(self.eye, dtype=torch.int64)
        unpack[i, j] = unpack[j, i] = torch.arange(len(i), device=z.device)
        self.unpack = unpack.flatten()

    def expectations(self, m: Tensor, covariance: Tensor, softplus: bool) -> Tensor:
        """The rows of each rule go in blocks that stay in the cache."""
        a = (m @ self.z.T).flatten()
        s = (covariance.flatten(1).index_select(1, self.pack) @ self.doubled_pairs).clamp_(min=0).sqrt_().flatten()
        out = a.new_empty(1 if softplus else 2, len(a))
        for rule, chosen in zip(self.rules, (s <= 1, s > 1), strict=True):
            for rows in chosen.nonzero()[:, 0].split(self.block):
                out.index_copy_(1, rows, rule(a.index_select(0, rows), s.index_select(0, rows), softplus))
        return out.unflatten(1, (len(m), -1))

    def project(self, c: Tensor, covariance: Tensor) -> None:
        """In place, with an SVD only where it is needed."""
        low = torch.linalg.cholesky_ex(covariance - self.eye / self.smoothness).info.nonzero()[:, 0]
        if len(low):
            u, sigma, vt = torch.linalg.svd(c[low])
            c[low] = u * sigma.clamp(min=self.smoothness**-0.5)[:, None] @ vt
            covariance[low] = c[low] @ c[low].mT

    def run(self, starts: list[tuple[str, float]], recorded: list[int]) -> Tensor:
        """F of each start, which are in the order naive, proximal, projected, at each recorded iteration."""
        methods = [method for method, _ in starts]
        naive, lower = methods.count("naive"), len(starts) - methods.count("projected")
        c = self.z.new_tensor([scale for _, scale in starts])[:, None, None] * self.eye
        m = self.z.new_zeros(len(c), self.dim)
        gamma = 1 / self.smoothness
        diagonal = c.diagonal(dim1=1, dim2=2)
        curves = []
        for t in range(recorded[-1] + 1):
            covariance = c @ c.mT
            if t > 0:
                self.project(c[lower:], covariance[lower:])
            if t in recorded:
                energy = (m.square().sum(1) + c.square().sum((1, 2)) - self.dim) / 2
                log_det = torch.cat([diagonal[:lower].abs().log().sum(1), torch.linalg.slogdet(c[lower:])[1]])
                curves.append(energy + self.expectations(m, covariance, True)[0].sum(1) - log_det)
            if t == recorded[-1]:
                break
            p, w = self.expectations(m, covariance, False)
            by_m = torch.addmm(m, p, self.z)
            by_c = torch.baddbmm(c, (w @ self.pairs).index_select(1, self.unpack).view_as(c), c)
            by_c[:lower].tril_()
            by_c.diagonal(dim1=1, dim2=2)[:naive] -= 1 / diagonal[:naive]
            by_c[lower:].sub_(torch.linalg.inv_ex(c[lower:]).inverse.mT).mul_(0.5)
            by_m[lower:] *= 0.5
            m.sub_(by_m, alpha=gamma)
            c.sub_(by_c, alpha=gamma)
            x = diagonal[naive:lower]
            x.copy_((x + (x * x + 4 * gamma).sqrt()) / 2)
        return torch.stack(curves, 1)
