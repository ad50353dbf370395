"""An axis that does not reach the code must not pass for one that was tested."""

from pathlib import Path

import pytest
from kernels import SCALE, SCALE_SETUP, cell, elementwise

QUICK = "--no-batch --timeout 0.002 --report r.md"
WITH_ITEMS = elementwise("scale", "y[i] = a * x[i] * (ITEMS > 0)")
READS_ITEMS = SCALE_SETUP + "grid = ITEMS"
FIXED_LAUNCH = SCALE_SETUP + "variant('fixed', scale[1, 256])\n"


def report():
    return Path("r.md").read_text().replace("\\", "")


@pytest.mark.parametrize(
    "definition",
    [
        "#define ITEMS 1 // per thread",
        "#ifndef ITEMS\n#define ITEMS 1\n#endif",
        "constexpr int ITEMS = 1;",
        "enum { ITEMS = 1 };",
        "static const unsigned ROWS = 2, ITEMS = (1 << 3);",
    ],
)
def test_axis_that_the_source_overrides_is_told_and_not_offered_to_paste(run_cell, definition):
    options = f"-a n=64 -a ITEMS=[2,4] --tune ITEMS {QUICK}"
    with pytest.warns(UserWarning, match="its own ITEMS, which stays .*1.*write -D ITEMS"):
        run_cell(cell(options, f"{definition}\n{WITH_ITEMS}", READS_ITEMS))
    assert "won, but may not have been tested. The source has its own ITEMS" in report()
    assert "constexpr auto" not in report()


@pytest.mark.parametrize(
    ("axis", "source"),
    [
        ("-a ITEMS=2", f"#define ITEMS 2\n{WITH_ITEMS}"),
        ("-D ITEMS=[2,4]", f"#define ITEMS 1\n{WITH_ITEMS}"),
        ("-a ITEMS=[2,4]", f"#define ITEMS 1\n{SCALE}int main() {{ return ITEMS; }}\n"),
        ("-a ITEMS=[2,4]", WITH_ITEMS.replace("int i", "const int ITEMS = 1 * gridDim.x; int i")),
        ("-a ITEMS=[2,4]", "template <const int ITEMS = 1, int MORE = 2>\n" + WITH_ITEMS),
    ],
    ids=["the same value", "a macro axis", "only in main", "computed", "a template's default"],
)
def test_harmless_namesake_gets_no_warning(run_cell, axis, source):
    bench = run_cell(cell(f"-a n=64 {axis} {QUICK}", source, READS_ITEMS))
    assert set(bench.df.check) == {"passed"}
    assert "has its own" not in report()


def test_unused_axis_is_told_beside_a_failed_state_and_after_resume(run_cell):
    options = f"-a n=64 -a block=[32,64] -a p=[0,1] --tune block,p {QUICK} --resume"
    for _ in range(2):
        with pytest.warns(UserWarning, match="Nothing used the axis block"):
            run_cell(cell(options, SCALE, FIXED_LAUNCH + "assert p"))
        assert "Nothing used the axis block" in report()
        assert "was overridden: the launch got 256." in report()
        assert "constexpr auto p = 1;" in report()


def test_resumed_states_keep_the_axes_that_they_used(run_cell):
    for _ in range(2):
        run_cell(cell(f"-a n=64 -a block=[32,64] {QUICK} --resume", SCALE, SCALE_SETUP))
    assert "--resume took 2 states" in report()
    assert "Nothing used" not in report()


@pytest.mark.parametrize(
    ("axis", "source", "python", "got"),
    [
        ("block=[32,64]", SCALE, "variant('scale', scale[cdiv(n, block), 256])", "block = 256"),
        ("block=[512,1024]", SCALE, "block = min(block, 128)", "block = 128"),
        ("ITEMS=[1,2]", f"template <int ITEMS> {WITH_ITEMS}", "grid = ITEMS\nITEMS = 4", "ITEMS = 4"),
        ("k=[1,2]", SCALE.replace("int n", "int n, float k"), "grid = k\nk = 0.5", "k = 0.5"),
    ],
)
def test_axis_that_python_reads_and_then_overrides_is_told(run_cell, axis, source, python, got):
    name, value = got.split(" = ")
    for search in "", f"--tune {name}":
        with pytest.warns(UserWarning, match=f"scale was launched with {got} for every value"):
            run_cell(cell(f"-a n=64 -a {axis} {search} {QUICK}", source, SCALE_SETUP + python))
    assert f"was overridden: the launch got {value}." in report()
    assert "constexpr" not in report()


def test_macro_that_a_flag_fixes_or_that_is_only_asked_for_is_told(run_cell):
    with pytest.warns(UserWarning, match="its own ITEMS, which stays 4"):
        run_cell(cell(f"-a n=64 -a ITEMS=[1,2] -X -DITEMS=4 {QUICK}", WITH_ITEMS, READS_ITEMS))
    with pytest.warns(UserWarning, match="only asks whether FAST is defined"):
        run_cell(cell(f"-a n=64 -D FAST=[0,1] {QUICK}", f"#ifdef FAST\n{SCALE}#endif\n", SCALE_SETUP))


@pytest.mark.parametrize("test", ["#if VEC == 4", "#ifdef VEC", "#if 0\n#elif 4 == VEC"])
@pytest.mark.parametrize("template", ["", "template <int VEC>"])
def test_axis_that_only_the_preprocessor_is_asked_about_is_told(run_cell, test, template):
    source = template + elementwise("scale", f"\n{test}\ny[i] = 0;\n#endif\ny[i] = a * x[i]")
    with pytest.warns(UserWarning, match="tests VEC with #if, which sees only macros"):
        run_cell(cell(f"-a n=64 -a VEC=[1,4] --tune VEC {QUICK}", source, SCALE_SETUP + "grid = VEC"))
    assert "won, but may not have been tested" in report()


def test_words_that_the_preprocessor_cannot_tell_apart_are_told(run_cell):
    options = f"-a n=64 -D ALGO=[naive,tiled] {QUICK}"
    source = elementwise("scale", "\n#if ALGO == naive\ny[i] = 0;\n#endif\ny[i] = a * x[i]")
    with pytest.warns(UserWarning, match="#if cannot tell naive from tiled"):
        run_cell(cell(options, "enum { naive, tiled };\n" + source, SCALE_SETUP))
    run_cell(cell(options, "#define naive 1\n#define tiled 2\n" + source, SCALE_SETUP))
    assert "cannot tell" not in report()


def test_text_to_paste_has_what_the_compilers_flags_add(run_cell):
    flags = "-X -DFAST -X -DSTEPS=2 -X --use_fast_math"
    run_cell(cell(f"-a n=64 -a block=[32,64] --tune block {flags} {QUICK}", SCALE, SCALE_SETUP))
    assert "// Compiled with -DFAST -DSTEPS=2 --use_fast_math\n" in report()


def test_axis_that_changes_only_an_arrays_contents_is_not_called_idle(run_cell):
    run_cell(cell(f"-a n=64 -a p=[1,2] --tune p {QUICK}", SCALE, "x, y = rand(n) + p, empty(n)"))
    assert "constexpr auto p" in report()
    assert "gave the same code" not in report()


def test_text_to_paste_has_the_parameters_types_the_fixed_macros_and_the_launch(run_cell):
    source = "template <unsigned long long U, bool B>\n" + elementwise(
        "scale",
        "y[i] = x[i] * (1 / s) * q * M",
        "const float* x, float* y, const float s, float q, bool on, int n",
    )
    axes = "-a s=2 -a q=0.3 -a on=true -a U=1 -a B=false -a block=4 -a spare=[1,2] -D M=1"
    python = "x, y, block, _ = randn(n), empty(n), (block, block), spare\ngrid = 1"
    run_cell(cell(f"-a n=4 {axes} --tune s,q,on,U,B,block,spare {QUICK}", source, python))
    assert (
        "constexpr float s = 2;\nconstexpr float q = 0.3;\nconstexpr bool on = true;\n"
        "constexpr unsigned long long U = 1;\nconstexpr bool B = false;\nconstexpr auto block = 4;\n"
        "// Other values of spare gave the same code and launch.\n"
    ) in report()
    assert "#define M 1\n// Measured as scale<1, false><<<1, dim3(4, 4, 1)>>>" in report()


CLAMPED = "U = min(U, 8)\n"
LAUNCHING = "variant('f', lambda: scale[1, 64]())"


@pytest.mark.parametrize(
    ("python", "text"),
    [
        (LAUNCHING, "constexpr int U = 16;\n// The function launches scale<16><<<1, 64>>>"),
        (CLAMPED + LAUNCHING, "// U = 16 may have been overridden: the launch got 8.\n// The function"),
        (
            "variant('f', lambda: [scale.template(U=each)[1, 64]() for each in (1, U)])",
            "constexpr int U = 16;\n// The function launches scale<1><<<1, 64>>>\n// The function launches",
        ),
        (
            CLAMPED + "variant('f', lambda: xp.multiply(x[::U], 2))",
            "# U = 16 may have been overridden: the Python part assigns U.",
        ),
    ],
)
def test_text_to_paste_for_a_function_goes_by_its_launches(run_cell, python, text):
    setup = f"x, y, a = randn(n), empty(n), 2\nsummary('cost', -U)\n{python}"
    options = f"-a n=64 -a U=[2,16] --tune U --objective summary_cost {QUICK}"
    run_cell(cell(options, "template <int U>" + SCALE, setup))
    assert f"```{'python' if text[0] == '#' else 'cpp'}\n{text}" in report()


def test_text_to_paste_says_that_a_launch_is_cooperative(run_cell):
    python = SCALE_SETUP + "variant('v', scale.cooperative()[1, block])"
    run_cell(cell(f"-a n=32 -a block=[32,64] --tune block {QUICK}", SCALE, python))
    assert ">>>, cooperative\n" in report()


@pytest.mark.gpu
def test_text_to_paste_has_the_size_of_a_cluster(run_gpu_cell):
    python = SCALE_SETUP + "variant('v', scale.cluster(C)[4, 32])"
    run_gpu_cell(cell(f"-a n=128 -a C=2 --tune C {QUICK}", SCALE, python))
    assert "<<<4, 32>>>, in clusters of 2\n" in report()
