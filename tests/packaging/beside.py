"""Usage: beside.py FOLDER MODULE...

Imports the modules in this order, has each of them compute, and prints a digest of the results of FOLDER's haarflow.
"""

import ctypes
import hashlib
import importlib
import sys

modules = {name: importlib.import_module(name) for name in (*sys.argv[2:], "numpy")}
haarflow, np = modules["haarflow"], modules["numpy"]
assert haarflow.__file__.startswith(sys.argv[1]), haarflow.__file__

digest = hashlib.sha256()
for dim in (8, 200):  # The larger goes to OpenBLAS.
    x = np.random.default_rng(0).integers(-9, 10, (4, dim, 2 * dim))
    a = (x @ x.swapaxes(1, 2)) / dim
    factor = np.linalg.cholesky(a)
    if torch := modules.get("torch"):
        np.testing.assert_allclose(torch.linalg.cholesky(torch.from_numpy(a)), factor, atol=1e-10)
        np.testing.assert_allclose(haarflow.cholesky(torch.from_numpy(a)), factor, atol=1e-10)
    if jax := modules.get("jax"):
        jax.config.update("jax_enable_x64", True)
        np.testing.assert_allclose(jax.numpy.linalg.cholesky(a), factor, atol=1e-10)
        np.testing.assert_allclose(haarflow.cholesky(jax.numpy.asarray(a)), factor, atol=1e-10)
    ours = haarflow.cholesky(a, backend="cpu")
    np.testing.assert_allclose(ours, factor, atol=1e-10)
    digest.update(ours.tobytes() + haarflow.eigenvalues(a, backend="cpu").tobytes())

# A global definition would take the place of another package's own. Those of conda's BLAS are global, so ours are
# known by their addresses.
for symbol in ("cblas_dgemm", "dpotrf_", "openblas_set_num_threads"):
    own, seen = (
        ctypes.cast(getattr(ctypes.CDLL(library), symbol, None), ctypes.c_void_p).value
        for library in (haarflow._core.__file__, None)
    )
    assert own not in (None, seen), f"our {symbol} is missing or global"
print(digest.hexdigest())
