"""Flows on the frameworks' arrays, the PyTorch module, and S through the layers of any model."""

import contextlib
import copy
import pickle
import re
import sys
import threading
import warnings
from pathlib import Path
from types import SimpleNamespace

import flow_card_check
import numpy as np
import pytest
from conftest import assert_same_bits, python, samples

import haarflow
from haarflow import InvalidArgument, trace_whitening
from haarflow.flow import evaluate, sample, train


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def flow():
    return flow_card_check.fitted()[0]


def assert_close(a, b, tolerance=1e-4):
    assert (a.shape, a.dtype) == (b.shape, b.dtype) and (a - b).abs().max() < tolerance


def test_numpy_stays_numpy_and_no_framework_is_imported(flow):
    flow_card_check.check_arrays(np.array, np.array)
    x = samples().astype(np.float32)
    assert flow.log_prob(x).dtype == np.float64 and type(flow.log_prob(x[0])) is float
    assert_same_bits(sample(flow, like=x), sample(flow).astype(np.float32))
    assert_same_bits(sample(flow, like=np.arange(2)), sample(flow))
    code = "import sys, haarflow; haarflow.trace_whitening([], [[0, 1], [1, 0], [2, 2]]); print(*sys.modules)"
    assert not {"torch", "jax", "cupy"} & set(python(code).split())


def test_a_bad_like_is_refused_before_a_file_is_written(flow):
    with pytest.raises(InvalidArgument, match="`like` is a str"):
        sample(flow, like="cuda", out="rows.npy")
    with pytest.raises(InvalidArgument, match="cannot go with `as_table`"):
        sample(flow, like=samples(), as_table=True, out="rows.npy")
    assert not Path("rows.npy").exists()


def test_torch_tensors(torch, flow):
    flow_card_check.check_arrays(torch.from_numpy, torch.Tensor.numpy)
    x = torch.from_numpy(samples())
    assert_same_bits(flow.log_prob(x).numpy(), flow.log_prob(samples()))
    assert flow.log_prob(x.bfloat16()).dtype == torch.bfloat16 and flow.log_prob(x.long()).dtype == torch.float32
    assert_same_bits(sample(flow, latents=x), sample(flow, latents=x, like=x).numpy())
    assert_same_bits(sample(flow, like=torch.nn.Parameter(x), out="rows.npy").numpy(), sample(flow))


def test_jax_arrays(flow):
    jax = pytest.importorskip("jax")
    flow_card_check.check_arrays(jax.numpy.asarray, np.asarray)
    x = jax.numpy.asarray(samples())
    assert flow.log_prob(x.astype("bfloat16")).dtype == "bfloat16" and flow.log_prob(x.astype(int)).dtype == x.dtype
    for function in (flow.log_prob, lambda like: sample(flow, like=like)):
        with pytest.raises(InvalidArgument, match="is being traced"):
            jax.jit(function)(x)


def test_cupy_results_are_made_on_the_inputs_card(flow, monkeypatch):
    current = []

    class Array:
        def __init__(self, values):
            self.get, self.dtype, self.cards = lambda: values, values.dtype, list(current)

        @property
        @contextlib.contextmanager
        def device(self):
            current.append(3)
            yield
            current.pop()

    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=Array, asarray=Array))
    x = samples().astype(np.float32)
    scores = flow.log_prob(Array(x))
    assert scores.cards == [3]
    assert_same_bits(scores.get(), flow.log_prob(x).astype(np.float32))


def test_gradients_are_refused_and_not_dropped(torch, flow):
    module, x = flow.module(), torch.from_numpy(samples()).requires_grad_()
    for function in (flow.log_prob, module, module.inverse, module.log_prob):
        with pytest.raises(InvalidArgument, match="requires grad"):
            function(x)
        with torch.no_grad():
            assert torch.equal(function(x), function(x.detach()))


def test_the_module_is_the_flow(torch, flow):
    flow_card_check.check("cpu")
    module, x = flow.module(), torch.from_numpy(flow_card_check.fitted()[1][:3]).double()  # Too few rows for an S.
    z = module(x)
    assert_close(module(x[0]), z[0])
    assert_close(module.inverse(z[0]), x[0])
    assert_close(module(x[:1].expand(9, 4)), z[:1].expand(9, 4))  # A singular covariance.
    # The change of variables, with a Jacobian from differences.
    steps = 1e-3 * torch.eye(4)
    jacobian = (module(x[0] + steps) - module(x[0] - steps)) / 2e-3
    wanted = -(z[0] ** 2 + np.log(2 * np.pi)).sum() / 2 + jacobian.slogdet()[1]
    assert module.log_prob(x[0]).item() == pytest.approx(wanted.item(), abs=0.02)


def test_the_module_samples_from_torchs_generator(torch, flow):
    module = flow.module().double()
    torch.manual_seed(1)
    first, second = module.sample(5), module.sample(5)
    torch.manual_seed(1)
    assert torch.equal(module.sample(5), first) and not torch.equal(first, second)
    assert (first.shape, first.dtype) == ((5, 4), torch.float64)


def test_modules_of_images_and_of_conditional_flows(torch):
    images = torch.rand(8, 1, 28, 28)
    module = train(images, depth=1, steps=1, batch=4, hidden=8).flow.module()
    assert_close(module.inverse(module(images)), images[:, 0])  # Without noise.
    x = torch.from_numpy(samples())
    module = train(x, given=1, depth=1, steps=1).flow.module()
    assert_close(module.inverse(module(x), given=x[:, :1]), x[:, 1:], 1e-3)
    assert module.sample(5, given=x[:2, :1]).shape == (10, 3)


def test_the_module_is_copied_pickled_and_stored(torch, flow):
    x = torch.from_numpy(samples())
    model = torch.nn.Sequential(flow.module()).half()
    loaded = torch.nn.Sequential(train(x[:, :2], network="paper", depth=1, steps=1).flow.module())
    torch.save(model.state_dict(), "state.pt")
    loaded.load_state_dict(torch.load("state.pt", weights_only=True))
    for other in (copy.deepcopy(model), pickle.loads(pickle.dumps(model)), loaded):
        assert bytes(other[0].flow) == bytes(flow) and torch.equal(other(x), model(x))
    with pytest.raises(InvalidArgument):
        loaded.load_state_dict({name: value[:-9] for name, value in model.state_dict().items()})


def s_of(x):
    x = x.reshape(len(x), -1)
    mean, covariance = x.mean(axis=0), np.cov(x.T, bias=True)
    return (mean @ mean + np.trace(covariance) - len(mean) - np.linalg.slogdet(covariance)[1]) / 2


def test_the_trace_has_the_papers_s_and_agrees_with_analyze_and_bounds():
    x = samples(dim=6)
    layers = [lambda a: (a.reshape(-1, 2, 3) - 3, "log_det"), np.arcsinh, lambda a: np.multiply(a, 1e5)[:, ::-1]]
    outputs = [x, x - 3, np.arcsinh(x - 3), 1e5 * np.arcsinh(x - 3)]
    trace = trace_whitening(iter(layers), x, active=2)
    assert list(trace) == ["layer", "name", "s", "s_normalized", "s_floor", "next_bound"]
    assert list(trace["layer"]) == [0, 1, 2, 3] and list(trace["name"]) == ["input", "<lambda>", "arcsinh", "<lambda>"]
    for row, output in enumerate(outputs):
        analysis = haarflow.analyze(output)
        assert trace["s"][row] == pytest.approx(s_of(output), rel=1e-10)
        for name in ("s", "s_normalized", "s_floor"):
            assert trace[name][row] == pytest.approx(getattr(analysis, name), rel=1e-10)
        assert trace["next_bound"][row] == pytest.approx(haarflow.bounds(data=output, active=2)["unitary"][0])


def test_the_trace_agrees_with_evaluate(flow):
    scores = evaluate(flow, samples(), keep_latents=True)
    trace = trace_whitening([], scores.latents)
    for name in ("s", "s_floor", "next_bound"):
        assert trace[name][0] == pytest.approx(getattr(scores, name), rel=1e-9)


def test_the_floor_is_the_mean_s_of_noise():
    traces = [trace_whitening([], x) for x in np.random.default_rng(0).normal(size=(200, 500, 6))]
    assert np.mean([trace["s"] for trace in traces]) == pytest.approx(traces[0]["s_floor"][0], rel=0.08)


@pytest.mark.parametrize("active", [2, 3])
def test_the_prediction_against_random_blocks(active):
    """Theorem 1 is S + (a/2) log(E/a), with E the mean trace of the Schur complement, and bounds the mean of S."""
    random, x = np.random.default_rng(1), samples(dim=6)
    covariance = np.cov(x.T, bias=True)
    covariance /= np.trace(covariance) / 6
    q, r = np.linalg.qr(random.normal(size=(20_000, 6, 6)) + 1j * random.normal(size=(20_000, 6, 6)))
    q *= np.exp(1j * np.angle(np.einsum("nii->ni", r)))[:, None]
    rotated = q @ covariance @ q.conj().swapaxes(1, 2)
    passive = np.einsum("nii->ni", rotated).real[:, :-active]
    schur = np.einsum("nii->ni", np.linalg.inv(np.linalg.inv(rotated)[:, -active:, -active:])).real
    before = -np.linalg.slogdet(covariance)[1] / 2
    after = before + (np.log(passive).sum(axis=1) + np.log(schur).sum(axis=1)) / 2
    bound = trace_whitening([], x, active=active)["next_bound"][0]
    assert bound == pytest.approx(before + active / 2 * np.log(schur.mean()), abs=0.015)
    assert after.mean() < bound < before


def test_the_trace_changes_neither_the_model_nor_the_data(torch):
    class ActNorm(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.shift, self.is_ready = torch.nn.Parameter(torch.zeros(4)), False

        def forward(self, x):
            assert not torch.is_grad_enabled()
            if not self.is_ready:
                self.shift.data, self.is_ready = x.mean(0), True
            return x - self.shift, 0

    torch.manual_seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It is deprecated, and common in flows.
        linear = torch.nn.utils.weight_norm(torch.nn.Linear(4, 4))
    model = torch.nn.ModuleList([torch.nn.LeakyReLU(0.5, inplace=True), torch.nn.BatchNorm1d(4), linear, ActNorm()])
    x = torch.from_numpy(samples()).float().requires_grad_()
    state = copy.deepcopy(model.state_dict())
    trace = trace_whitening(model, x)
    assert_same_bits(trace_whitening([layer.forward for layer in model], x)["s"], trace["s"])
    assert all(torch.equal(value, state[name]) for name, value in model.state_dict().items())
    assert model.training and not model[3].is_ready and torch.is_grad_enabled()
    assert torch.equal(x, torch.from_numpy(samples()).float())
    with torch.no_grad():
        assert trace["s"][-1] == pytest.approx(s_of(torch.nn.Sequential(*model)(x.clone())[0].double().numpy()))
    model[0].lock = threading.Lock()
    with pytest.raises(InvalidArgument, match=r"layer 1 \(LeakyReLU\).*cannot be copied"):
        trace_whitening(model, x)


def test_a_numpy_layer_may_work_in_place():
    x = samples()
    assert trace_whitening([lambda a: np.subtract(a, 3, out=a)], x)["s"][1] == pytest.approx(s_of(samples() - 3))
    assert_same_bits(x, samples())


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (lambda a: a[:, :2], r"shape \(200, 2\), but must keep the 200 rows of 4 values"),
        (lambda a: a[1:], "must keep the 200 rows"),
        (lambda a: np.where(np.arange(200)[:, None] == 7, np.nan, a), "NaN or infinity in 1 row.*row 7"),
        (lambda a: a * [1, 1, 1, 0] + 0.1, "singular"),
        (lambda a: (a - a.mean(axis=1, keepdims=True)).astype(np.float32), "singular"),
        (lambda a: a * [1, 1, 1, 1e-20], "ill-conditioned"),
        (lambda a: a * 1e200, "past the range"),
        (lambda a: a * 1j, "must be real"),
        (lambda a: a.sum(), r"of shape \(N, ...\)"),
        (lambda a: None, "returned no batch"),
        ("relu", "not callable"),
    ],
)
def test_a_bad_layer_is_named(layer, message):
    with pytest.raises(InvalidArgument, match=f"layer 2 .*{message}"):
        trace_whitening([np.negative, layer], samples())


def test_bad_arguments_of_the_trace():
    for data, message in [
        (samples(4), "4 rows, but S needs more"),
        (samples()[:0], "0 rows"),
        (samples()[:, 0], "at least 2"),
        (samples() * np.inf, "NaN or infinity"),
        (np.ones((9, 2)), "singular"),
    ]:
        with pytest.raises(InvalidArgument, match=f"`data` has .*{message}"):
            trace_whitening([], data)
    with pytest.raises(InvalidArgument, match=r"give \[layer\]"):
        trace_whitening(np.tanh, samples())
    with pytest.raises(InvalidArgument, match="`active`"):
        trace_whitening([], samples(), active=4)


def test_the_pages_examples_run(torch, capsys):
    page = (Path(__file__).parents[2] / "docs/flow-tensors.md").read_text()
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)), {})
    assert re.findall(r"^(\w+): S = ", capsys.readouterr().out, re.M) == ["input", "BatchNorm1d", "FlowModule"]
