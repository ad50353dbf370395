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
        "static const unsigned ROWS = 2, ITEMS = (1 << 3);",
    ],
)
def test_axis_that_the_source_overrides_is_told_and_not_offered_to_paste(run_cell, definition):
    options = f"-a n=64 -a ITEMS=[2,4] --tune ITEMS {QUICK}"
    with pytest.warns(UserWarning, match="The source sets ITEMS to .*1.*write -D ITEMS"):
        run_cell(cell(options, f"{definition}\n{WITH_ITEMS}", READS_ITEMS))
    assert "The source sets ITEMS" in report()
    assert "// The values of ITEMS did not reach" in report()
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
    assert "The source sets" not in report()


def test_unused_axis_is_told_beside_a_failed_state_and_after_resume(run_cell):
    options = f"-a n=64 -a block=[32,64] -a p=[0,1] --tune block,p {QUICK} --resume"
    for _ in range(2):
        with pytest.warns(UserWarning, match="Nothing used the axis block"):
            run_cell(cell(options, SCALE, FIXED_LAUNCH + "assert p"))
        assert "Nothing used the axis block" in report()
        assert "// The values of block did not reach" in report()
        assert "constexpr auto p = 1;" in report()


def test_resumed_states_keep_the_axes_that_they_used(run_cell):
    for _ in range(2):
        run_cell(cell(f"-a n=64 -a block=[32,64] {QUICK} --resume", SCALE, SCALE_SETUP))
    assert "--resume took 2 states" in report()
    assert "Nothing used" not in report()
