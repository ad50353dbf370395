"""Solutions are built ahead of their turns, once, and apart from each other."""

import os
import sys
from pathlib import Path

import pytest
from kernels import elementwise
from posed import RELU, model, write

import nbbench
from nbbench._worker.posing.extensions import trim

pytest.importorskip("torch")


def with_extension(text):
    """Without PyTorch's headers, it builds at once."""
    build = f"load_inline('same', {text!r}, is_python_module=False, no_implicit_headers=True, verbose=True)"
    return f"from torch.utils.cpp_extension import load_inline\ndef build(): return {build}\n"


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """Return a function that lists the niceness of each compilation. A builder's is 19."""
    log = tmp_path / "compilations"
    write(
        ".", {"g++": f'#!/bin/sh\ncase "$*" in *" -o "*) nice >> {log};; esac\nexec /usr/bin/env g++ "$@"\n'}
    )
    Path("g++").chmod(0o755)
    monkeypatch.setenv("CXX", str(tmp_path / "g++"))
    monkeypatch.setenv("NBBENCH_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return lambda: log.read_text().split()


def test_extensions_and_their_failures_are_built_ahead(compilations):
    falls_back = with_extension("int f() { return nowhere; }") + "try: build()\nexcept RuntimeError: pass"
    uses = with_extension('extern "C" int zero() { return 0; }') + "import ctypes\nown = ctypes.CDLL(build())"
    write(".", {"relu.py": RELU})
    solutions = {
        "falls_back.py": model("return x.clamp(0)", falls_back),
        "uses.py": model("return x.clamp(own.zero())", uses),
    }
    write("solutions", solutions)
    df = nbbench.grade("relu.py", "solutions", backend="cpu", timeout=0.01)
    assert df.check.tolist() == ["passed", "passed"], df.message.tolist()
    assert ("did not build" in df.message[0], "nowhere" in df.message[0], df.message[1]) == (True, True, "")
    assert set(compilations()) == {"19"}


def test_cuda_is_built_ahead(compilations):
    write(
        ".",
        {"relu.py": RELU, "k.cu": elementwise("k", "y[i] = max(x[i], 0.f)", "float* x, float* y", "true")},
    )
    assert nbbench.grade("relu.py", "k.cu", backend="cpu", timeout=0.01).check.tolist() == ["passed"]
    assert compilations()[0] == "19"


def test_oldest_extensions_leave_a_full_cache(tmp_path, monkeypatch):
    folders = [tmp_path / "extensions" / name for name in ("a" * 32, "b" * 32, "c" * 32, "not ours")]
    for age, folder in enumerate(folders):
        write(folder, {"same/same.so": "x" * 400_000})
        os.utime(folder, (0, 100 - age))
    monkeypatch.setenv("NBBENCH_CACHE_MB", "1")
    trim(tmp_path / "extensions" / ("d" * 32))
    assert [each.exists() for each in folders] == [True, True, False, True]
