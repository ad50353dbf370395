"""Solutions are built ahead of their turns, once, and apart from each other."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from kernels import elementwise
from posed import RELU, model, write

import nbbench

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


ZERO = 'extern "C" int zero() { return 0; }'
WITH_WEIGHTS = "def __init__(self): super().__init__(); self.layer = torch.nn.Linear(2, 2)\n    def forward"
FROM_FILES = """import ctypes, pathlib, tempfile
from torch.utils.cpp_extension import load
folder = pathlib.Path(tempfile.mkdtemp(dir='.')).absolute()
(folder / 'least.h').write_text(pathlib.Path({header!r}).read_text())
(folder / 'a.cpp').write_text('#include "least.h"\\nextern "C" int least() {{ return LEAST; }}')
own = ctypes.CDLL(load('same', [str(folder / 'a.cpp')], is_python_module=False))"""


def test_extensions_and_their_failures_are_built_ahead_and_once(compilations, backend):
    falls_back = with_extension("int f() { return nowhere; }") + "try: build()\nexcept RuntimeError: pass"
    at_import = with_extension(ZERO) + "import ctypes\nown = ctypes.CDLL(build())"
    in_call = with_extension(f"{ZERO} ") + "import ctypes"
    in_call += f"\n__import__('os').environ['TORCH_EXTENSIONS_DIR'] = '{Path.cwd()}'"
    write(".", {"relu.py": RELU})
    solutions = {
        "falls_back.py": model("return x.clamp(0)", falls_back),
        "in_call.py": model("return x.clamp(ctypes.CDLL(build()).zero())", in_call).replace(
            "def forward", WITH_WEIGHTS
        ),
        "uses.py": model("return x.clamp(own.zero())", at_import),
    }
    write("solutions", solutions)
    counts = []
    for _ in range(2):
        df = nbbench.grade("relu.py", "solutions", backend=backend, timeout=0.01)
        assert df.check.tolist() == ["passed"] * 3, df.message.tolist()
        assert ["did not build" in each and "nowhere" in each for each in df.message] == [True, False, False]
        counts.append(len(compilations()))
    assert (set(compilations()), counts[1]) == ({"19"}, counts[0])


def test_extension_goes_by_the_contents_of_its_files_and_headers(compilations, tmp_path):
    solution = model("return x.clamp(own.least())", FROM_FILES.format(header=str(tmp_path / "least.h")))
    checks = []
    for least in 0, 1:
        write(".", {"relu.py": RELU, "mine.py": solution, "least.h": f"#define LEAST {least}"})
        checks += nbbench.grade("relu.py", "mine.py", backend="cpu", timeout=0.01).check.tolist()
    assert (checks, set(compilations())) == (["passed", "failed"], {"19"})


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("int value();", "extra_ldflags=['{}/value.o']"),
        ("int value();", "extra_ldflags=['-L{} -lvalue']"),
        ("#include <value.cpp>", "extra_cflags=['-isystem {}']"),
    ],
)
def test_extension_goes_by_the_files_that_its_flags_name(compilations, tmp_path, text, flags):
    build = with_extension(f'{text}\nextern "C" int least() {{ return value(); }}')
    build = (
        build.replace("verbose=True", flags.format(tmp_path)) + "import ctypes\nown = ctypes.CDLL(build())"
    )
    write(".", {"relu.py": RELU, "mine.py": model("return x.clamp(own.least())", build)})
    checks = []
    for value in 0, 1:
        Path("value.cpp").write_text(f"int value() {{ return {value}; }}")
        subprocess.run("g++ -fPIC -c value.cpp && ar rcs libvalue.a value.o", shell=True, check=True)
        checks += nbbench.grade("relu.py", "mine.py", backend="cpu", timeout=0.01).check.tolist()
    assert checks == ["passed", "failed"]


def test_cuda_is_built_ahead(compilations):
    write(
        ".",
        {"relu.py": RELU, "k.cu": elementwise("k", "y[i] = max(x[i], 0.f)", "float* x, float* y", "true")},
    )
    assert nbbench.grade("relu.py", "k.cu", backend="cpu", timeout=0.01).check.tolist() == ["passed"]
    assert compilations()[0] == "19"
