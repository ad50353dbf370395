"""Whole programs, in the styles that people paste. Each folder has one, and a cell that verifies it."""

import shlex
import shutil
from pathlib import Path

import pytest

import nbbench
from nbbench._backends.compiling.binary import Unit
from nbbench._model.program import cpp_literal
from nbbench._source.includes import read_source
from nbbench._source.prepare import prepare
from nbbench._syntax.axis_spec import parse_axes

PROGRAMS = Path(__file__).parents[1] / "programs"
NAMES = sorted(cell.parent.name for cell in PROGRAMS.glob("*/cell.txt"))
NEED_A_GPU = {"cluster", "cub_sort", "grid_sync", "hopper_ptx", "libcudacxx", "tensor_map", "wmma"}
ARCHITECTURES = {"cluster": range(90, 1000), "hopper_ptx": [90], "tensor_map": range(90, 1000)}


def cell_of(name):
    return (PROGRAMS / name / "cell.txt").read_text()


def option_values(name, option):
    words = shlex.split(cell_of(name).partition("\n")[0])
    return [words[index + 1] for index, word in enumerate(words) if word == option]


def first_state(name, option):
    axes = (parse_axes(spec, {})[0] for spec in option_values(name, option))
    return {axis.name: axis.values[0] for axis in axes}


def assert_verifies(name, run):
    shutil.copytree(PROGRAMS / name, Path.cwd(), dirs_exist_ok=True)
    df = run(cell_of(name)).df
    assert set(zip(df.status, df.check, strict=True)) == {("ok", "passed")}, df.message.tolist()


@pytest.mark.nvrtc
@pytest.mark.parametrize("name", NAMES)
def test_program_compiles_under_nvrtc(name):
    from nbbench._backends.cuda.nvrtc import Nvrtc

    folder, (file,) = PROGRAMS / name, option_values(name, "--source")
    macros = {macro: cpp_literal(value) for macro, value in first_state(name, "-D").items()}
    program = prepare(
        read_source(folder / file, file),
        folder,
        include_dirs=[folder / each for each in option_values(name, "-I")],
        flags=option_values(name, "-X"),
        macros=macros,
    )

    def build(kernels):
        return Nvrtc("sm_90").compile(program, Unit(tuple(macros.items()), tuple(kernels)))

    live = [each for each in program.kernels if not each.marker or each.marker.encode() in build([]).image]
    kernels = {each.expression(first_state(name, "-a")): each for each in live}
    assert kernels
    for expression, compiled in build(kernels).kernels.items():
        assert len(compiled.parameter_codes) == len(kernels[expression].parameters)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in NEED_A_GPU])
def test_program_verifies_on_the_cpu(name, run_cpu_cell):
    assert_verifies(name, run_cpu_cell)


@pytest.mark.gpu
@pytest.mark.parametrize("name", NAMES)
def test_program_verifies_on_a_gpu(name, run_gpu_cell):
    if name in ARCHITECTURES:
        arch = next(device.arch for device in nbbench.devices() if device.backend == "cuda")
        if int(arch.removeprefix("sm_")) not in ARCHITECTURES[name]:
            pytest.skip(f"does not run on {arch}")
    assert_verifies(name, run_gpu_cell)
