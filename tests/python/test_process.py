"""Signals, threads, forks, callbacks and the command's launcher."""

import os
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import assert_same_bits, command, covariances, python, samples

import haarflow

ENDLESS = {"rotations": 10**9, "no_bounds": True, "backend": "cpu", "threads": 1}


def test_ctrl_c_ends_a_call_and_leaves_a_checkpoint():
    # The checkpoint is written inside the library, so the signal cannot come before the call.
    python(f"""
import os, signal, threading, time, haarflow
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt():
    while not os.path.exists("run/checkpoint.safetensors"):
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=interrupt).start()
try:
    haarflow.sweep(**{ENDLESS}, out="run", checkpoint_seconds=0)
except KeyboardInterrupt:
    assert sorted(os.listdir("run")) == ["checkpoint.safetensors", "run.json"]
    assert haarflow.sweep(dim=4, vary=1).steps > 0
else:
    raise SystemExit("not interrupted")
""")


def test_progress_and_its_exception():
    seen = []
    result = haarflow.sweep(dim=4, vary=2, stop=0, layers=3, progress=seen.append)
    assert seen[-1] == haarflow.Progress("steps", result.steps, result.steps, 0, None)
    with pytest.raises(ZeroDivisionError):
        haarflow.sweep(**ENDLESS, progress=lambda _: 1 / 0)


def test_a_callback_may_call_haarflow():
    seen = []
    haarflow.sweep(dim=4, vary=2, progress=lambda _: seen.append(haarflow.logdet(np.eye(2))))
    assert set(map(float, seen)) == {0}


def test_a_warning_may_be_an_error():
    x = samples()
    x[:, 1] = 5
    with warnings.catch_warnings(), pytest.raises(haarflow.HaarflowWarning, match="constant column"):
        warnings.simplefilter("error")
        haarflow.sweep(data=x, **ENDLESS, out="run")
    assert os.listdir() == []


def test_the_gil_is_released():
    # With the GIL, the call would wait for ever for this thread to write the pipe that it reads.
    python("""
import os, threading, haarflow
os.mkfifo("pipe")
def write():
    with open("pipe", "w") as pipe:
        pipe.write("1,2,3\\n")
threading.Thread(target=write).start()
assert len(haarflow.bounds(spectra="pipe")["s"]) == 1
""")


def test_threads_work_at_once_and_devices_are_reused(monkeypatch):
    opened = []
    open_device = haarflow._core.open_device
    monkeypatch.setattr(haarflow._core, "open_device", lambda *given: opened.append(1) or open_device(*given))
    together = threading.Barrier(4)

    def work(seed, progress=None):
        result = haarflow.sweep(covariance=covariances(), seed=seed, threads=5, progress=progress)
        return result.trajectories

    def meet_once():
        waits = iter([together.wait])
        return lambda _: next(waits, int)()

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda seed: work(seed, meet_once()), range(12)))
    for seed, result in enumerate(results):
        assert_same_bits(result, work(seed))
    assert len(opened) == 4


def test_a_forked_child_works_and_exits():
    python("""
import multiprocessing, os, sys, warnings, haarflow
warnings.simplefilter("ignore", DeprecationWarning)
def work(seed):
    return haarflow.sweep(dim=8, vary=9, seed=seed, backend="cpu", threads=3).trajectories.tobytes()
expected = [work(seed) for seed in range(4)]
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map(work, range(4)) == expected
if (child := os.fork()) == 0:
    sys.exit(work(0) != expected[0])
assert os.waitpid(child, 0)[1] == 0
""")


def test_the_interpreter_exits_while_a_daemon_thread_works():
    python(f"""
import threading, haarflow
began = threading.Event()
threading.Thread(target=lambda: haarflow.sweep(**{ENDLESS}, progress=lambda _: began.set()), daemon=True).start()
began.wait()
""")


def test_no_framework_is_imported():
    python("""
import sys, haarflow
haarflow.logdet([[2, 0], [0, 2]]), haarflow.sweep(spectra=[1, 2]).inputs
assert not {"torch", "cupy", "jax", "pandas", "typing_extensions"} & set(sys.modules)
""")


def test_the_module_becomes_the_command():
    module = [sys.executable, "-m", "haarflow"]
    assert subprocess.check_output([*module, "--version"], text=True) == f"haarflow {haarflow.__version__}\n"
    assert subprocess.check_output([*module, "bounds", "--json"], text=True) == command("bounds --json")
    assert subprocess.run([*module, "sweep", "--layers", "0"], capture_output=True).returncode == 2
    words = ["sweep", "--rotations", "1e9", "--backend", "cpu", "--threads", "1"]
    with subprocess.Popen([*module, *words], stderr=subprocess.PIPE) as child:
        child.stderr.readline()  # The first line of progress.
        child.terminate()
        assert child.wait(60) == 128 + signal.SIGTERM
