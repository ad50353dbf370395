"""``--arrays torch`` and ``T.torch``."""

import pytest
from kernels import SCALE, SCALE_SETUP, by_variant, cell, checks, elementwise, only_row

import nbbench

torch = pytest.importorskip("torch")

COPY = "template <class T> " + elementwise("copy", "y[i] = x[i]", "const T* x, T* y, int n")


def test_every_type_comes_as_a_tensor_on_the_backend(run_cell, backend):
    python = """
import torch
x, y = randint(0, 2, n, dtype=T), empty(n, dtype=T)
for each in x, y, zeros(2, 0, dtype=T), zeros(dtype=T), asarray([1, 0], T), asarray(xp.ones(2), T):
    assert (type(each), each.dtype) == (torch.Tensor, T.torch), each
summary("where", x.device.type)
expect(y, x)
"""
    types = "bool,int8,uint8,int16,uint16,int,unsigned,int64,uint64,half,bfloat16,float,double"
    df = run_cell(cell(f"--arrays torch -a n=300 -a T=[{types}] --no-batch", COPY, python)).df
    assert df[["check", "summary_where"]].to_numpy().tolist() == [["passed", backend]] * 13


def test_tensors_hold_the_same_values_but_make_another_revision(run_cell):
    python = SCALE_SETUP + "summary('third', x[2])"
    plain, tensors = (
        only_row(run_cell(cell(f"-a n=9 {each}", SCALE, python))) for each in ("", "--arrays torch")
    )
    assert plain["summary_third"] == tensors["summary_third"]
    assert plain["revision"] != tensors["revision"]


def test_tensors_are_guarded_and_poisoned(run_cell):
    cuda = elementwise("over", "y[i] = a * x[i % n]", condition="i <= n")
    cuda += elementwise("under", "y[i] = a * x[i]", condition="i < n - 1")
    bench = run_cell(cell("--arrays torch -a n=100", SCALE + cuda, SCALE_SETUP))
    assert by_variant(bench) == {"scale": "ok", "over": "error", "under": "wrong"}


def test_tensor_that_changes_in_place_is_restored_for_the_next_variant(run_cell):
    python = "x = randn(99)\nexpect(x, 2 * x)\n"
    python += "variant('mul', lambda: x.mul_(2))\nvariant('add', lambda: x.add_(x))"
    assert checks(run_cell(cell("--arrays torch", "", python))) == {"mul": "passed", "add": "passed"}


def test_notebooks_settings_hold_without_an_import(run_cell):
    torch.set_default_dtype(torch.float64)
    try:
        bench = run_cell(
            cell("--arrays torch -a n=1", SCALE, "summary('bytes', (randint(0, 9, 1) / 2).itemsize)")
        )
    finally:
        torch.set_default_dtype(torch.float32)
    assert only_row(bench)["summary_bytes"] == 8


def test_type_equals_its_torch_dtype_from_either_side():
    half = nbbench.ctype("half")
    assert half.torch is torch.float16
    assert (half == torch.float16, torch.float16 == half, torch.bfloat16 == half) == (True, True, False)


@pytest.mark.parametrize(
    ("python", "remedy"),
    [
        ("torch.randn(n, dtype=T)", r"T\.torch"),
        ("torch.ones(n).to(T)", r"T\.torch"),
        ("torch.softmax(rand(n), 0)", "--arrays torch"),
        ("rand(n).numel()", "--arrays torch"),
        ("torch.ops.mine.twice(torch.ones(n))", "load them in the Python part"),
    ],
)
def test_slip_is_told_its_remedy(run_cell, python, remedy):
    with pytest.raises(nbbench.InputError, match=remedy):
        run_cell(cell("-a n=4 -a T=float", COPY, f"import torch\n{python}"))


def test_only_values_that_lie_in_memory_count(run_cell):
    python = """
import torch
x, outline = randn(64), torch.empty(64, device="meta")

class Plain(torch.Tensor): pass

class Lazy(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        return function(*(x * 2 if isinstance(each, cls) else each for each in args), **(kwargs or {}))

variant("subclass", lambda: (x * 2).as_subclass(Plain))
variant("beside meta", lambda: x * 2 * outline.ndim)
variant("lazy", lambda: x.new_empty(0).as_subclass(Lazy))
variant("lazy with room", lambda: torch.zeros_like(x).as_subclass(Lazy))
variant("meta", lambda: outline * 2)
expect(x * 2)
"""
    df = run_cell(f"%%nbbench --arrays torch\n--- python{python}").df
    assert df.check.tolist() == ["passed", "passed", "failed", "failed", "none"], df.message.tolist()
    assert "does not hold its values" in df.message[4]
