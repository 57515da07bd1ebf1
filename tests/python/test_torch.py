"""The batched operations inside PyTorch."""

import re
from pathlib import Path

import numpy as np
import pytest
from conftest import covariances, python
from derivative_cases import CASES, FUNCTIONS, arguments, flat

import haarflow

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:::torch")
every_case = pytest.mark.parametrize("name", CASES)


def case(name, dtype=np.float64):
    function, shapes = CASES[name]
    return lambda *given: flat(function(*given)), [
        torch.tensor(x, requires_grad=True) for x in arguments(shapes, dtype)
    ]


def loss_of(function):
    return lambda *given: sum((x.real.sin()).sum() for x in function(*given))


@every_case
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_first_and_second_derivatives(name, dtype):
    function, given = case(name, dtype)
    torch.manual_seed(0)
    tolerances = {"atol": 1e-7, "rtol": 1e-6}
    assert torch.autograd.gradcheck(function, given, **tolerances)
    assert torch.autograd.gradcheck(function, given, check_forward_ad=True, fast_mode=True, **tolerances)
    assert torch.autograd.gradgradcheck(function, given, check_fwd_over_rev=True, fast_mode=True, **tolerances)


@every_case
def test_torch_func_agrees_with_autograd(name):
    function, (first, *others) = case(name)
    first, others = first.detach(), [x.detach() for x in others]

    def loss(a):
        return loss_of(function)(a, *others)

    stacked = torch.stack([first, 1.1 * first], -1)
    expected = [torch.autograd.functional.jacobian(loss, a) for a in stacked.unbind(-1)]
    torch.testing.assert_close(torch.vmap(torch.func.grad(loss), -1)(stacked), torch.stack(expected))
    hessian = torch.autograd.functional.hessian(loss, first)
    torch.testing.assert_close(torch.func.hessian(loss)(first), hessian)
    torch.testing.assert_close(torch.func.jacfwd(torch.func.jacfwd(loss))(first), hessian)
    torch.testing.assert_close(torch.func.jacrev(torch.func.jacfwd(loss))(first), hessian)


def test_vmap_over_the_second_argument_alone():
    a, b = torch.tensor(covariances(2, 3)), torch.arange(12.0).reshape(4, 3)
    found = torch.vmap(haarflow.solve, (None, 0))(a, b)
    torch.testing.assert_close(found, torch.stack([haarflow.solve(a, row) for row in b]))
    assert torch.vmap(haarflow.status)(-a).tolist() == [1, 1]


def test_every_operation_compiles_into_one_graph():
    cases = [case(name, np.float32) for name in CASES]

    def loss(arguments):
        return sum(loss_of(function)(*given) for (function, _), given in zip(cases, arguments, strict=True))

    arguments = [given for _, given in cases]
    leaves = [x for given in arguments for x in given]
    found, expected = torch.compile(loss, backend="aot_eager", fullgraph=True)(arguments), loss(arguments)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(torch.autograd.grad(found, leaves), torch.autograd.grad(expected, leaves))


def test_the_first_call_may_be_compiled_for_any_size():
    python("""
import sys, warnings, haarflow
haarflow.inv([[2.0]])
assert "torch" not in sys.modules
import torch
warnings.simplefilter("ignore")
compiled = torch.compile(lambda a, b: haarflow.solve(haarflow.sqrtm(a), b).sum(), fullgraph=True, backend="aot_eager")
for count, dim in [(2, 3), (5, 4), (6, 2)]:
    a = (4 * torch.eye(dim)).repeat(count, 1, 1).requires_grad_()
    compiled(a, torch.ones(dim)).backward()
    torch.testing.assert_close(a.grad, torch.full_like(a, -1 / 16))
""")


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex128])
def test_gradients_at_repeated_and_nearly_repeated_eigenvalues(name, dtype):
    function, slope = FUNCTIONS[name]
    torch.manual_seed(0)
    w, noise = (x + x.mH for x in torch.randn(2, 4, 4, dtype=dtype))
    epsilon = torch.finfo(dtype).eps
    for distance in (0, epsilon, 30 * epsilon, 1000 * epsilon):
        a = (4 * torch.eye(4, dtype=dtype) + distance * noise).requires_grad_()
        (found,) = torch.autograd.grad(function(a), a, w)
        torch.testing.assert_close(found, slope * w, rtol=0, atol=abs(slope) * (200 * epsilon + 40 * distance))


def test_derivatives_at_singular_matrices():
    a = torch.tensor([[[1.0, 2], [2, 4]], [[0, 0], [0, 0]]], dtype=torch.float64, requires_grad=True)
    (found,) = torch.autograd.grad(haarflow.det(a).sum(), a)
    torch.testing.assert_close(
        found.tolist(), [[[4.0, -2.0], [-2.0, 1.0]], [[0.0, 0.0], [0.0, 0.0]]], rtol=0, atol=1e-12
    )
    for power in (1, 2, 3):
        (found,) = torch.autograd.grad(haarflow.powm(a, power).sum(), a)
        torch.testing.assert_close(found, torch.autograd.grad(a.matrix_power(power).sum(), a)[0])


def test_what_does_not_exist_at_a_repeated_eigenvalue():
    a = torch.diag(torch.tensor([1.0, 1, 3], dtype=torch.float64))
    top = torch.func.grad(lambda x: haarflow.eigh(x)[1][:, 2].sum() ** 2)(a)
    torch.testing.assert_close(top.tolist(), [[0.0, 0.0, 0.5], [0.0, 0.0, 0.5], [0.5, 0.5, 0.0]])
    assert torch.func.hessian(lambda x: haarflow.sqrtm(x).sin().sum())(a).isnan().any()


@pytest.mark.parametrize(
    "name", ["inv", "det", "logdet", "cholesky", "invsqrtm", "eigvalsh", "svdvals", "pinv", "polar"]
)
def test_a_bad_item_spoils_only_its_own_gradient(name):
    def gradient(a):
        return torch.func.grad(lambda x: flat(getattr(haarflow, name)(x, check=False))[0].sum())(a)

    good = torch.tensor(covariances(3, 3))
    bad = good.clone()
    bad[1, 0, 0] = -1 if name in ("logdet", "cholesky", "invsqrtm") else torch.nan
    assert gradient(bad)[1].isnan().all() and torch.equal(gradient(bad)[::2], gradient(good)[::2])
    with pytest.raises(np.linalg.LinAlgError, match="item 1 is not"):
        getattr(haarflow, name)(bad.requires_grad_())


def test_mixed_types_and_options():
    a = torch.tensor(covariances(2, 3, np.float32), requires_grad=True)
    seen = []
    x = haarflow.solve(a, [1j, 0, 0], progress=seen.append, threads=np.int64(1))
    x.abs().sum().backward()
    assert (x.dtype, a.grad.dtype, seen[-1].done) == (torch.complex128, torch.float32, 2)
    plain = torch.autograd.grad(haarflow.invsqrtm(a).sum(), a)[0]
    with torch.autocast("cpu"):
        assert torch.equal(torch.autograd.grad(haarflow.invsqrtm(a).sum(), a)[0], plain)
    with pytest.raises(haarflow.InvalidArgument, match="`power` is"):
        haarflow.powm(a, torch.tensor(2.0, requires_grad=True))


def test_the_manuals_examples_run():
    manual = (Path(__file__).parents[2] / "docs/derivatives.md").read_text()
    examples = re.findall(r"^```python\n(.*?)^```", manual, re.M | re.S)
    assert len(examples) >= 3
    python("\n".join(examples))


def test_a_large_batch_gives_the_gradients_of_its_parts():
    a = torch.tensor(covariances(3, 16)).repeat(400 * torch.get_num_threads(), 1, 1).requires_grad_()
    b = torch.ones(16, dtype=torch.float64, requires_grad=True)
    whole, part = (torch.autograd.grad(haarflow.solve(haarflow.sqrtm(x), b).mean(), (x, b)) for x in (a, a[:3]))
    torch.testing.assert_close(whole[0][-3:] * len(a), part[0] * 3)
    torch.testing.assert_close(whole[1], part[1])


@pytest.mark.parametrize("diagonal", [[1e4, 1, 1, 0], [1e3, 1e-3, 1e-3, 0], 3 * [1e-16], 3 * [1e13], [1, 1, 1e-39]])
def test_the_adjugate_at_any_scale(diagonal):
    expected = torch.tensor([np.prod(np.delete(diagonal, i)) for i in range(len(diagonal))], dtype=torch.float32)
    found = torch.func.grad(haarflow.det)(torch.tensor(diagonal).diag())
    torch.testing.assert_close(found, expected.diag(), rtol=1e-5, atol=0)


def test_second_derivatives_of_det_and_of_repeated_values():
    for a in (torch.eye(3).double().requires_grad_(), torch.tensor([1.0, 2, 0]).diag().double().requires_grad_()):
        assert torch.autograd.gradgradcheck(haarflow.det, a)
    singular = torch.tensor([[1, 2j], [0, 0]], dtype=torch.complex128, requires_grad=True)
    assert torch.autograd.gradcheck(haarflow.det, singular)
    (first,) = torch.autograd.grad(haarflow.det(singular).real, singular, create_graph=True)
    assert not torch.autograd.grad(first.real.sum(), singular)[0].isfinite().all()
    for values in (lambda a: haarflow.eigh(a)[0], lambda a: haarflow.svd(a)[1]):
        a = 2 * torch.eye(3)
        torch.testing.assert_close(torch.func.grad(lambda x, f=values: f(x).square().sum())(a), 2 * a)
        assert not torch.func.hessian(lambda x, f=values: f(x).square().sum())(a).isfinite().all()


def test_gradients_at_the_ends_of_the_range():
    def gradient(function, *diagonal):
        return torch.func.grad(lambda a: function(a).sum())(torch.tensor(diagonal).diag())

    assert gradient(lambda a: haarflow.powm(a, 3), -1e-18, 8e-19)[0, 1].item() == pytest.approx(
        8.4e-37, rel=1e-5, abs=0
    )
    assert gradient(lambda a: haarflow.pinv(a) * 1e-20, 1e-20, 1e-20)[0, 1].item() == pytest.approx(-1e20, rel=1e-5)
    assert torch.equal(gradient(lambda a: haarflow.eigh(a)[0], 1e-33, 1.000001e-33), torch.eye(2))
    assert (gradient(lambda a: haarflow.sqrtm(a.half()), 4.0, 4.0) == 0.25).all()


def test_an_exported_program_keeps_its_gradient():
    class Root(torch.nn.Module):
        def forward(self, a):
            return haarflow.sqrtm(a) + a

    a = 4 * torch.eye(3)
    torch.export.export(Root(), (a,)).module()(a.requires_grad_()).sum().backward()
    torch.testing.assert_close(a.grad, torch.full_like(a, 1.25))


def test_traced_numbers_are_options():
    def function(a, power):
        return haarflow.schur_complement(haarflow.powm(haarflow.powm(a, power), 1 / len(a)), active=len(a) // 2)

    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    for dim, power in [(4, 2), (6, 3)]:
        torch.testing.assert_close(compiled(4 * torch.eye(dim), power), 2 * torch.eye(dim // 2))
