"""Every batched operation as a function of plain matrices, with results that no choice of signs or phases changes."""

import numpy as np

import haarflow as h


def adjoint(x):
    return x.conj().mT


def positive(x):
    """It keeps a perturbed input Hermitian."""
    return x @ adjoint(x)


def of_eigh(w, v):
    return w, positive(v[..., :1])


def of_svd(u, s, vh):
    k = s.shape[-1]
    return s, u[..., :1] @ vh[..., :1, :], positive(u[..., k:]), positive(adjoint(vh)[..., k:])


def of_qr(q, r):
    k = min(q.shape[-1], r.shape[-1])
    return q[..., :k], positive(q[..., k:]), r


SQUARE, TALL, WIDE = [(2, 3, 3)], [(4, 2)], [(2, 3)]
SYSTEM = [(2, 1, 2, 2), (2, 2, 1)]

# The function, and the shapes of its arguments.
CASES = {
    "solve": (h.solve, SYSTEM),
    "solve vector": (h.solve, [(2, 2, 2), (2,)]),
    "inv": (h.inv, SQUARE),
    "det": (h.det, SQUARE),
    "slogdet": (lambda a: tuple(h.slogdet(a)), SQUARE),
    "solve_triangular": (h.solve_triangular, SYSTEM),
    "solve_triangular T": (lambda a, b: h.solve_triangular(a, b, "T", True), SYSTEM),
    "solve_triangular C": (lambda a, b: h.solve_triangular(a, b, "C", unit_diagonal=True), SYSTEM),
    "cho_solve": (lambda a, b: (h.cho_solve((a, True), b), h.cho_solve((a, False), b)), SYSTEM),
    "qr": (lambda a: of_qr(*h.qr(a, "complete")), TALL),
    "qr wide": (lambda a: (*h.qr(a), h.qr(a, "r")), WIDE),
    "svd": (lambda a: of_svd(*h.svd(a)), TALL),
    "svd wide": (lambda a: of_svd(*h.svd(a)), WIDE),
    "svd hermitian": (lambda a: of_svd(*h.svd(a, hermitian=True))[:2], [(3, 3)]),
    "svdvals": (h.svdvals, WIDE),
    "pinv": (h.pinv, TALL),
    "pinv truncated": (lambda a: h.pinv(a, rtol=0.95), WIDE),
    "lstsq": (lambda a, b: [h.lstsq(a, b)[place] for place in (0, 1, 3)], [(4, 2), (2, 4, 1)]),
    "lstsq truncated": (lambda a, b: h.lstsq(a, b, 0.95)[:2], [(2, 3), (2,)]),
    "polar": (lambda a: (*h.polar(a), h.polar(a, "left")[1]), TALL),
    "polar wide": (lambda a: (*h.polar(a), h.polar(a, "left")[1]), WIDE),
    "eigh": (lambda a: of_eigh(*h.eigh(a + adjoint(a))), SQUARE),
    "eigh U": (lambda a: of_eigh(*h.eigh(a, "U")), [(3, 3)]),
    "eigvalsh L": (lambda a: h.eigvalsh(a, "L"), SQUARE),
    "sqrtm": (lambda a: h.sqrtm(positive(a)), SQUARE),
    "invsqrtm": (lambda a: h.invsqrtm(positive(a)), SQUARE),
    "logm": (lambda a: h.logm(positive(a)), SQUARE),
    "expm": (lambda a: h.expm(a / 4, UPLO="L"), SQUARE),
    "powm": (lambda a: h.powm(positive(a), 0.3), SQUARE),
    "powm whole": (lambda a: h.powm(a - a[..., :1, :1].real, -2, UPLO="U"), [(3, 3)]),
    "cholesky": (lambda a: (h.cholesky(positive(a)), h.cholesky(positive(a), upper=True)), SQUARE),
    "logdet": (lambda a: h.logdet(positive(a)), SQUARE),
    "non_standardness": (lambda a: h.non_standardness(positive(a), tolerance=1e-3), SQUARE),
    "schur_complement": (lambda a: h.schur_complement(positive(a), active=2), SQUARE),
    "whiten": (lambda a: h.whiten(positive(a)), [(4, 4)]),
}


def arguments(shapes, dtype):
    """Well-conditioned, and with singular values well apart."""
    random = np.random.default_rng(len(shapes))
    arrays = [random.normal(size=shape) + 1j * random.normal(size=shape) for shape in shapes]
    rows, cols = shapes[0][-2:]
    arrays[0] = arrays[0] / 4 + np.eye(rows, cols) * np.arange(1.5, 1.5 + cols)
    return [(x if np.dtype(dtype).kind == "c" else x.real).astype(dtype) for x in arrays]


def flat(results):
    return tuple(results) if isinstance(results, tuple | list) else (results,)


# Each function, and its slope at 4.
FUNCTIONS = {
    "sqrtm": (h.sqrtm, 1 / 4),
    "invsqrtm": (h.invsqrtm, -1 / 16),
    "logm": (h.logm, 1 / 4),
    "expm": (h.expm, np.exp(4)),
    "powm": (lambda a: h.powm(a, 1.5), 3),
    "powm whole": (lambda a: h.powm(a, -2), -1 / 32),
    "polar": (lambda a: h.polar(a)[1], 1),
}
