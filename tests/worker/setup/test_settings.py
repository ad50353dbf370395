"""Libraries' global settings follow the notebook, and pass from no cell, state or variant to another."""

import json
import sys
from pathlib import Path

import pytest
from kernels import SCALE, cell, kinds, notes, only_row, printed

import nbbench
from nbbench._system.library_settings import apply_settings, read_settings, unusual

TF32 = "torch.backends.cuda.matmul.allow_tf32"
REDUCTION = "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction"
VARIANT = "\nvariant('v', lambda: None, host=True)"
QUICK = "--timeout 0.01"
# How to change a setting, how to read it, and what that then gives.
CHANGES = [
    (f"{TF32} = True", TF32, True),
    ("torch.set_float32_matmul_precision('medium')", "torch.get_float32_matmul_precision()", "medium"),
    ("torch.backends.cudnn.allow_tf32 = False", "torch.backends.cudnn.allow_tf32", False),
    ("torch.backends.cudnn.benchmark = True", "torch.backends.cudnn.benchmark", True),
    (
        "torch.backends.cuda.matmul.fp32_precision = 'tf32'",
        "torch.backends.cuda.matmul.fp32_precision",
        "tf32",
    ),
    ("torch.backends.cuda.enable_flash_sdp(False)", "torch.backends.cuda.flash_sdp_enabled()", False),
    (
        "torch.use_deterministic_algorithms(True, warn_only=True)",
        "torch.is_deterministic_algorithms_warn_only_enabled()",
        True,
    ),
    (f"{REDUCTION} = False, False", f"{REDUCTION}_split_k", False),
    (
        "torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)",
        "torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed()",
        True,
    ),
    ("torch.set_default_dtype(torch.half)", "torch.ones(1).element_size()", 2),
    ("torch.set_default_device('meta')", "torch.ones(1).device.type", "meta"),
    ("torch.set_autocast_enabled('cpu', True)", "(torch.ones(1, 1) @ torch.ones(1, 1)).element_size()", 2),
    ("torch.compiler.set_stance('force_eager')", "torch._dynamo.eval_frame._stance.stance", "force_eager"),
    ("torch.set_flush_denormal(True)", "torch.tensor(1e-323, dtype=torch.double).mul(1).item() == 0", True),
    ("torch.set_grad_enabled(False)", "torch.is_grad_enabled()", False),
    ("torch._inductor.config.max_autotune = True", "torch._inductor.config.max_autotune", True),
]
IMPORTS = "import torch, torch._dynamo, torch._inductor.config\n"


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    before = read_settings()
    assert unusual(before) == {}
    yield torch
    apply_settings(before)


def seen(run, expression, before="", options=""):
    python = f"{IMPORTS}{before}\nsummary('v', {expression}){VARIANT}"
    return run(cell(f"{QUICK} {options}", "", python))


@pytest.mark.parametrize(("change", "reading", "changed"), CHANGES)
def test_setting_follows_the_notebook_and_does_not_leak(run_cpu_cell, torch, change, reading, changed):
    first = only_row(seen(run_cpu_cell, reading))
    assert first["summary_v"] != changed
    by_state = seen(run_cpu_cell, reading, f"if step != 1: {change}", "-a step=[0,1,2]")
    assert list(by_state.df.summary_v) == [changed, first["summary_v"], changed]
    assert only_row(seen(run_cpu_cell, reading))["summary_v"] == first["summary_v"]
    exec(IMPORTS + change)
    followed = seen(run_cpu_cell, reading)
    assert only_row(followed)["summary_v"] == changed
    assert only_row(followed)["revision"] != first["revision"]
    assert "Settings: torch." in notes(followed)


def test_jax_setting_follows_the_notebook_and_does_not_leak(run_cpu_cell, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    jax = pytest.importorskip("jax")
    nbbench.shutdown()
    python = "import jax\nif step == 0: jax.config.update('jax_enable_x64', True)\n"
    python += "summary('v', f'{jax.config.jax_enable_x64} {jax.config.jax_default_matmul_precision}')"
    bench = run_cpu_cell(cell("-a n=1 -a step=[0,1]", SCALE, python))
    assert list(bench.df.summary_v) == ["True None", "False None"]
    with jax.default_matmul_precision("highest"):
        assert list(bench.run().summary_v) == ["True highest", "False highest"]
        nbbench.shutdown()
        assert list(bench.run(step=2).summary_v) == ["False highest"]


def test_setting_is_recorded_and_takes_effect_at_the_next_run(run_cpu_cell, torch):
    bench = seen(run_cpu_cell, TF32)
    assert "settings" not in kinds(bench)
    torch.backends.cuda.matmul.allow_tf32 = True
    assert list(bench.run().summary_v) == [True]
    lines = max(Path(".nbbench").glob("*/*.jsonl")).read_text().splitlines()
    assert json.loads(lines[1])["environment"]["settings"][TF32] is True
    torch.backends.cuda.matmul.allow_tf32 = False
    assert bench.run().revision[0] == bench.history.revision[0]


def test_variant_cannot_change_a_setting_for_another(run_cpu_cell, torch):
    python = f"import torch\ndef sets(): {TF32} = True\ndef reads(): assert not {TF32}\n"
    bench = run_cpu_cell(cell(QUICK, "", python + "variant('sets', sets)\nvariant('reads', reads)"))
    assert list(bench.df.status) == ["ok", "ok"]


def test_setting_that_an_import_makes_holds_in_every_state_and_run(
    run_cpu_cell, torch, monkeypatch, tmp_path
):
    monkeypatch.syspath_prepend(tmp_path)
    Path("wants_tf32.py").write_text(f"import torch\n{TF32} = True")
    for skipped in (1, 0):
        python = f"import wants_tf32\nif n == {skipped}: skip('not this')"
        assert list(seen(run_cpu_cell, TF32, python, "-a n=[1,2,3]").df.summary_v)[skipped:] == [True] * (
            3 - skipped
        )
    assert not only_row(seen(run_cpu_cell, TF32))["summary_v"]


def test_setting_that_a_worker_hook_makes_holds_for_its_benchmark(torch):
    class Tf32(nbbench.Hooks):
        def worker_started(self, device):
            sys.modules["torch"].backends.cuda.matmul.allow_tf32 = True

    def setup(state):
        state.summary("v", torch.backends.cuda.matmul.allow_tf32)

    def values(*hooks):
        return list(
            nbbench.Benchmark("b", SCALE, {"n": [1, 2]}, setup, hooks=hooks, backend="cpu").run().summary_v
        )

    hook = Tf32()
    assert [values(), values(hook), values(), values(hook)] == [[False] * 2, [True] * 2] * 2


def test_numpy_error_handling_does_not_leak(run_cell):
    run_cell(cell("-a n=1", SCALE, "np.seterr(divide='raise')"))
    assert (
        only_row(run_cell(cell("-a n=1", SCALE, "summary('v', np.geterr()['divide'])")))["summary_v"]
        == "warn"
    )


def test_cell_that_sets_a_librarys_variable_has_a_worker_to_itself(run_cpu_cell):
    def pid(python=""):
        row = only_row(
            run_cpu_cell(cell("-a n=1", SCALE, f"import os\n{python}\nsummary('pid', os.getpid())"))
        )
        return row["summary_pid"]

    assert len({pid(), pid("os.environ['TRITON_INTERPRET'] = '1'"), pid()}) == 3


def test_torch_compile_stays_compiled_through_a_long_sweep(run_cpu_cell, torch):
    python = """
    import torch
    def f(x): return x + torch.compiler.is_compiling()
    g = torch.compile(f, dynamic=False, backend="eager")
    summary("compiled", sum(g(torch.zeros(100 * n + more))[0].item() for more in range(shapes)))
    variant("v", lambda: None, host=True)
    """
    bench = run_cpu_cell(cell(f"-a n=[1:10] -a shapes=[10,1] {QUICK}", "", python))
    assert list(bench.df.summary_compiled) == list(bench.df.shapes)
    assert "Exception" not in printed(bench)


def test_tf32_of_the_notebook_reaches_the_gpu(run_gpu_cell, torch):
    if int(nbbench.devices()[0].arch[3:]) < 80:
        pytest.skip("TF32 needs sm_80")
    python = """
    import torch
    a = torch.randn(512, 512, device="cuda")
    summary("error", (a @ a - a.double() @ a.double()).abs().max().item())
    variant("v", lambda: a @ a)
    """
    bench = run_gpu_cell(cell(QUICK, "", python))
    full = only_row(bench)["summary_error"]
    torch.backends.cuda.matmul.allow_tf32 = True
    assert bench.run().summary_error[0] > 20 * full


def test_notebooks_later_setting_beats_the_one_that_its_import_made(
    run_cpu_cell, torch, monkeypatch, tmp_path
):
    monkeypatch.syspath_prepend(tmp_path)
    Path("also_tf32.py").write_text(f"import torch\n{TF32} = True")
    exec(f"import also_tf32, torch\n{TF32} = False")
    assert list(seen(run_cpu_cell, TF32, "import also_tf32", "-a _n=[1,2]").df.summary_v) == [False, False]


def test_setting_is_no_new_revision_for_a_cell_without_pytorch(run_cpu_cell, torch):
    bench = run_cpu_cell(cell("-a n=1", SCALE, "import math\na = math.pi"))
    torch.set_grad_enabled(False)
    bench.run()
    assert len(bench.history) == 1


def test_variant_cannot_change_an_environment_variable_for_another(run_cell):
    python = "import os\ndef sets(): os.environ['FAST'] = '1'\ndef reads(): assert 'FAST' not in os.environ\n"
    bench = run_cell(cell(QUICK, "", python + "variant('sets', sets)\nvariant('reads', reads)"))
    assert list(bench.df.status) == ["ok", "ok"]
