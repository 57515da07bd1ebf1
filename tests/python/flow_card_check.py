"""Flows on tensors, for card_check.py and test_flow_tensors.py. It needs no pytest."""

import numpy as np

import haarflow


def fitted():
    random = np.random.default_rng(0)
    x = (random.normal(size=(300, 4)) @ random.normal(size=(4, 4)) + 3).astype(np.float32)
    return haarflow.flow.train(x, network="paper", depth=2, steps=20, validation=0, backend="cpu").flow, x


def check_arrays(put, get):
    """`put` makes an array of some framework, on some device, of a NumPy array; `get` undoes that."""
    flow, x = fitted()
    placed = put(x)
    for result, wanted in [
        (flow.log_prob(placed), flow.log_prob(x, backend="cpu")),
        (flow.log_prob(placed[0]), flow.log_prob(x[0], backend="cpu")),
        (haarflow.flow.sample(flow, 9, like=placed), haarflow.flow.sample(flow, 9, backend="cpu")),
    ]:
        if not isinstance(placed, np.ndarray):
            assert (type(result), result.dtype, result.device) == (type(placed), placed.dtype, placed.device)
        assert tuple(np.shape(result)) == np.shape(wanted)
        np.testing.assert_allclose(get(result), wanted, rtol=1e-4, atol=1e-4)
    layers = [lambda a: (a - 3, None), lambda a: a / 2]
    found, wanted = haarflow.trace_whitening(layers, placed), haarflow.trace_whitening(layers, x, backend="cpu")
    for name in ("s", "next_bound"):
        np.testing.assert_allclose(found[name], wanted[name], rtol=1e-6)


def check(device):
    """The PyTorch module, on "cuda" or "cpu"."""
    import torch

    flow, x = fitted()
    module, placed = flow.module().to(device), torch.from_numpy(x).to(device)
    module.load_state_dict({name: value.to(device) for name, value in module.state_dict().items()})
    z = module(placed)
    back = module.inverse(z)
    for result in (z, back, module.log_prob(placed), module.sample(5)):
        assert (result.dtype, result.device) == (placed.dtype, placed.device)
    scores = haarflow.flow.evaluate(flow, x, keep_latents=True, backend="cpu")
    np.testing.assert_allclose(z.cpu().numpy(), scores.latents, atol=1e-4)
    np.testing.assert_allclose(back.cpu().numpy(), x, atol=1e-3)
    trace = haarflow.trace_whitening(torch.nn.Sequential(module), placed)
    for name in ("s", "s_floor", "next_bound"):
        np.testing.assert_allclose(trace[name][1], getattr(scores, name), rtol=1e-3)
