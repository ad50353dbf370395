"""Fixtures that run real cells in a real IPython shell, on each backend."""

import functools
import importlib.util
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import nbbench
from nbbench._backends.discovery import find_tool, inventory
from nbbench._engine.pool import pool


@functools.cache
def gpu_obstacle():
    return pool.call(inventory).obstacle


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and gpu_obstacle():
        pytest.skip(f"needs a GPU: {gpu_obstacle()}")
    if item.get_closest_marker("nvrtc") and not importlib.util.find_spec("cupy"):
        pytest.skip("needs CuPy and NVRTC")
    if item.get_closest_marker("nvcc") and not find_tool("nvcc"):
        pytest.skip("needs nvcc")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "run_gpu_cell" in item.fixturenames:
            item.add_marker(pytest.mark.gpu)
        # Side by side, one test's worker would disturb another's as it starts or ends.
        if item.get_closest_marker("gpu"):
            item.add_marker(pytest.mark.xdist_group("gpu"))


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The folder into which pip has installed the project's wheel."""
    pytest.importorskip("hatch_vcs", reason="needs hatchling and hatch-vcs")
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=Path(__file__).parents[1], check=True, capture_output=True)
    install = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-compile", "--target"]
    subprocess.run([*install, folder / "site", *folder.glob("*.whl")], check=True, capture_output=True)
    return folder / "site"


@pytest.fixture
def older():
    """Return a function that finds a folder of older packages, which ``make dev`` installs."""

    def find(name):
        folder = Path(sys.prefix, "older", name)
        if not folder.is_dir():
            pytest.skip(f"needs {folder}, from make dev")
        return folder

    return find


@pytest.fixture
def shell():
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.extension_manager.load_extension("nbbench")
    before = set(shell.user_ns)
    yield shell
    for name in set(shell.user_ns) - before:
        del shell.user_ns[name]


def cell_runner(shell, backend):
    def run(text):
        """Run a whole cell quietly, and return its benchmark. Errors are raised."""
        first, _, body = textwrap.dedent(text).lstrip("\n").partition("\n")
        line = first.lstrip("%").removeprefix("nbbench")
        shell.find_cell_magic("nbbench")(f"--backend {backend} -q {line}", body)
        return nbbench.last()

    return run


@pytest.fixture
def run_cell(shell, backend):
    return cell_runner(shell, backend)


@pytest.fixture
def run_cpu_cell(shell):
    return cell_runner(shell, "cpu")


@pytest.fixture
def run_gpu_cell(shell):
    return cell_runner(shell, "cuda")
