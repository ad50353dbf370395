import shlex
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest
from kernels import SCALE, cell, details
from packaging.requirements import Requirement

import nbbench
from nbbench._backends.discovery import Inventory, cupy_remedy
from nbbench._benchmark import controller
from nbbench._engine.placement import Local, place
from nbbench._system.installation import install_command

CPU = nbbench.Device(backend="cpu", id=0, name="processor")
GPUS = tuple(nbbench.Device(backend="cuda", id=index, name="card") for index in range(3))


@pytest.mark.parametrize(("choice", "ids"), [(None, [0]), ("all", [0, 1, 2]), ([2, 0, 2], [2, 0])])
def test_choice_picks_among_the_gpus(choice, ids):
    assert place(Inventory(CPU, GPUS), "auto", choice).devices == tuple(GPUS[index] for index in ids)


def test_unknown_device_lists_the_known_ones():
    with pytest.raises(nbbench.InputError, match=r"no device 7.*0 \(card\)"):
        place(Inventory(CPU, GPUS), "auto", [7])


def test_without_a_gpu_auto_says_why_and_cuda_never_falls_back(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("NBBENCH_BACKEND", raising=False)
    bench = nbbench.Benchmark(source=SCALE, axes={"n": 4})
    assert list(bench.run().backend) == ["cpu"]
    assert "emulation" in details(bench).header
    assert "NVIDIA driver" in details(bench).header
    with pytest.raises(nbbench.BackendError, match="cuda backend is not available"):
        nbbench.Benchmark(source=SCALE, backend="cuda").run()


def test_environment_sets_the_default_backend(monkeypatch):
    monkeypatch.setenv("NBBENCH_BACKEND", "cpu")
    assert [device.backend for device in nbbench.devices()] == ["cpu"]
    monkeypatch.setenv("NBBENCH_BACKEND", "gpu")
    with pytest.raises(nbbench.InputError, match="NBBENCH_BACKEND"):
        nbbench.Benchmark(source=SCALE).run()


@pytest.mark.parametrize(
    ("driver", "words"), [((12, 4), "cupy-cuda12x"), ((13, 0), "cupy-cuda13x"), ((11, 8), "Update")]
)
def test_remedy_fits_the_driver(driver, words):
    assert words in cupy_remedy(driver, ImportError("no cupy"))


def test_missing_cxx_compiler_names_what_to_install(run_cpu_cell, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    with pytest.raises(nbbench.BackendError, match=r"g\+\+"):
        run_cpu_cell(cell("-a n=1", SCALE))


def test_all_devices_measure_every_state(run_cell, backend):
    df = run_cell(cell("-a n=[1,2] -d all", SCALE)).df
    ids = [device.id for device in nbbench.devices() if device.backend == backend]
    assert list(zip(df.n, df.device_id, strict=True)) == [(n, each) for n in (1, 2) for each in ids]


@pytest.fixture
def two_devices(monkeypatch):
    """Two workers on the CPU stand in for two cards."""
    devices = [nbbench.Device(backend="cpu", id=index, name="CPU", max_shared_bytes=1) for index in range(2)]
    monkeypatch.setattr(controller, "place", lambda *_: Local(devices))
    yield
    nbbench.shutdown()


@pytest.mark.parametrize("broken", [0, 1])
def test_an_error_on_one_device_ends_a_sweep_that_the_other_would_never_finish(two_devices, broken):
    class FailsOnOne(nbbench.Hooks):
        def worker_started(self, device):
            assert device.id != broken, "no licence"

    def endless(state):
        time.sleep(1000)

    bench = nbbench.Benchmark(source=SCALE, axes={"n": 1}, setup=endless, hooks=[FailsOnOne()])
    with pytest.raises(nbbench.InputError, match="no licence"):
        bench.run()


def test_several_devices_are_swept_in_parallel_by_a_worker_each(two_devices):
    """Each set-up waits until it sees the other's."""

    def setup(state):
        import os
        import pathlib

        pathlib.Path(f"here{state.device.id}").touch()
        while not pathlib.Path(f"here{1 - state.device.id}").exists():
            time.sleep(0.01)
        state.summary("pid", os.getpid())

    df = nbbench.Benchmark(source=SCALE, axes={"n": [1, 2]}, setup=setup, backend="cpu").run()
    assert list(zip(df.n, df.device_id, strict=True)) == [(1, 0), (1, 1), (2, 0), (2, 1)]
    assert df.summary_pid.nunique() == 2


def test_native_windows_is_pointed_to_wsl2():
    done = subprocess.run(
        [sys.executable, "-c", "import os; os.name = 'nt'; import nbbench"], capture_output=True
    )
    assert b"Use WSL2" in done.stderr


def test_remedies_name_the_packages_of_the_extras():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    for extra in ("cu12", "cu13", "nvrtc"):
        named = shlex.split(install_command(extra))[2:]
        assert set(map(Requirement, named)) == set(map(Requirement, project["optional-dependencies"][extra]))
