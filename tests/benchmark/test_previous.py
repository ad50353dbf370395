"""Did my edit help? The previous revision's code, timed again beside the new."""

import json
import shutil
from pathlib import Path

import pytest
from benchmark.revisions import HALVED, UNCHECKED, change, shown
from kernels import SCALE, SCALE_SETUP, cell, elementwise, printed

import nbbench
from nbbench._benchmark.benchmark import controller_of

# The same results from other machine code.
EDITED = elementwise("scale", "y[i] = a * x[i]", condition="i < n && a != 7")
WRAPPED = SCALE_SETUP + "variant('f', lambda: scale[cdiv(n, 64), 64](x, y, a, n))\n"
TABLE = "__constant__ float table[{}];\n"


@pytest.fixture
def edit(run_cell):
    """Run each (CUDA, Python) in turn, and return the last benchmark."""

    def run(*revisions, options="-a n=256"):
        return [run_cell(cell(f"b {options}", *revision)) for revision in revisions][-1]

    return run


def test_first_revision_has_nothing_to_match(edit):
    bench = edit((SCALE, SCALE_SETUP))
    assert list(bench.compare_previous()) == [*bench.compare(), "basis", "changes"]
    assert (change(bench)["verdict"], change(bench)["basis"]) == ("unmatched", "")
    assert "previous" not in shown(bench)


def test_edited_kernel_is_paired_and_the_previous_code_stays_out_of_the_rows(edit):
    bench = edit((SCALE, SCALE_SETUP), (EDITED, SCALE_SETUP), options="-a n=[64,256]")
    compared = bench.compare_previous()
    assert compared[["n", "basis", "check", "message"]].to_numpy().tolist() == [
        [64, "paired", "passed", ""],
        [256, "paired", "passed", ""],
    ]
    assert (compared.speedup > 0).all()
    assert (len(bench.df), len(bench.history), set(bench.samples.variant)) == (2, 4, {"scale"})


@pytest.mark.parametrize(
    "again",
    [
        (SCALE, SCALE_SETUP),
        ("// A comment.\n\n" + SCALE.replace("{ int", "{   /* index */ int"), SCALE_SETUP),
        (SCALE, "# A comment.\n" + SCALE_SETUP + "throughput(bytes=8 * n)"),
    ],
)
def test_same_code_launch_and_set_up_is_same_with_no_timing(edit, again):
    bench = edit((SCALE, SCALE_SETUP), again)
    assert [change(bench)[name] for name in ("speedup", "verdict", "basis")] == [1, "same", "unchanged"]
    assert controller_of(bench).measurements.entries()[0].result.pairing is None
    assert "scale: the same code, launch and set-up as the previous r" in shown(bench)


def test_hint_that_only_a_gpu_heeds_is_a_change_on_the_cpu_too(edit):
    bounded = SCALE.replace("void scale", "void __launch_bounds__(256) scale")
    assert change(edit((SCALE, SCALE_SETUP), (bounded, SCALE_SETUP)))["basis"] == "paired"


def test_running_an_edit_again_still_compares_it_with_the_revision_before(edit):
    assert (
        change(edit((SCALE, SCALE_SETUP), (EDITED, SCALE_SETUP), (EDITED, SCALE_SETUP)))["basis"] == "paired"
    )


def test_revision_whose_kernels_all_failed_is_passed_over(edit, run_cell):
    python = SCALE_SETUP + "baseline('library', lambda: x + x)\n"
    first = edit((SCALE, python))
    with pytest.raises(nbbench.CompileError):
        edit((SCALE.replace("a *", "b *"), python))
    bench = edit((EDITED, python))
    assert controller_of(bench).measurements.previous.revision == first.df.revision[0]
    assert bench.compare_previous().set_index("variant").basis["scale"] == "paired"


def test_previous_code_keeps_its_own_launch_and_scalars(edit):
    before = UNCHECKED + "block = 64"
    bench = edit((SCALE, before), (SCALE, before.replace("2.0", "3.0").replace("64", "128")))
    row = change(bench)
    assert (row["basis"], row["check"]) == ("paired", "differs")
    assert row["changes"].endswith(
        "grid 4 → 2, block 64 → 128, a 2.0 → 3.0, the values in y differ, by 5.0e-01 of their size"
    )
    assert bench.df.check[0] == "none"


@pytest.mark.parametrize("length", [1, 64])
def test_previous_code_keeps_its_own_constants(edit, length):
    source = TABLE.format(length) + elementwise("scale", "y[i] = table[0] * x[i]")
    revisions = [(source, UNCHECKED + f"constant('table', [{value}])") for value in (2, 4)]
    changes = change(edit(*revisions))["changes"]
    assert ("table 2.0 → 4.0" if length == 1 else "other values in table") in changes
    assert "y differ, by 1.0e+00" in changes


def test_large_constant_pairs_while_it_stays_the_same(edit):
    def revision(condition, value):
        source = TABLE.format(4096) + elementwise("scale", "y[i] = table[i] * x[i]", condition=condition)
        return source, UNCHECKED + f"constant('table', np.full(4096, {value}, 'f'))"

    row = change(edit(revision("i < n", 2), revision("i < n && a != 7", 2)))
    assert (row["basis"], "values" in row["changes"]) == ("paired", False)
    assert change(edit(revision("i < n", 3)))["basis"] == "stored"


def test_edited_initial_values_of_a_table_are_a_change(edit):
    kernel = elementwise("scale", "y[i] = table[i % 2] * x[i]")
    revisions = [(f"__device__ const float table[] = {{1, {last}}};\n{kernel}", UNCHECKED) for last in (2, 3)]
    assert change(edit(*revisions))["check"] == "differs"


def test_pointer_inside_a_struct_follows_its_array(edit):
    source = "struct View { float* data; long long n; };\n"
    source += "__global__ void fill(View v) { v.data[threadIdx.x] = 1; }\n"
    python = (
        "y = empty(n)\nblock, grid = n, 1\nexpect(y, 1)\n"
        "v = np.array((y.ctypes.data if xp is np else y.data.ptr, n), [('data', 'u8'), ('n', 'i8')])[()]"
    )
    moved = source.replace("= 1", "= v.n > 0"), "padding = zeros(1000)\n" + python
    row = change(edit((source, python), moved))
    assert (row["basis"], "values" in row["changes"]) == ("paired", False)


def test_previous_code_finds_its_arrays_whatever_their_names_and_order(edit):
    renamed = elementwise("scale", "out[i] = a * x[i]", "float* out, const float* x, float a, int n")
    row = change(edit((SCALE, UNCHECKED), (renamed, "spare = zeros(n)\n" + UNCHECKED.replace("y", "out"))))
    assert (row["basis"], "values" in row["changes"]) == ("paired", False)


def test_unseeded_inputs_of_the_same_python_are_the_same_set_up(edit):
    python = "x, y, a = asarray(np.random.default_rng().random(n, 'f')), empty(n), 2.0"
    assert change(edit((SCALE, python), (SCALE, python)))["basis"] == "unchanged"
    assert change(edit((EDITED, python)))["basis"] == "paired"


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        (SCALE_SETUP, SCALE_SETUP.replace("rand(", "randn("), "x is another array now"),
        (WRAPPED, WRAPPED.replace("64", "32"), "its Python or the set-up has changed"),
        (SCALE_SETUP + "variant('v', scale, reset=False)", None, "reset=False"),
        (SCALE_SETUP + "options(no_previous=True)", None, "--no-previous is set"),
    ],
)
def test_unfair_pairing_falls_back_on_the_stored_row_and_says_so(edit, before, after, reason):
    first = edit((SCALE, before))
    bench = edit((EDITED, after or before))
    row = change(bench)
    assert row["basis"] == "stored"
    assert row["speedup"] == pytest.approx(first.df.time_s[0] / bench.df.time_s[0])
    assert "Compared with the stored row, since" in row["message"]
    assert reason in row["message"]


def test_variable_that_a_kernel_fills_in_the_set_up_is_not_left_empty(edit):
    source = "__device__ float factor;\n__global__ void prepare() { factor = 2; }\n"
    source += elementwise("scale", "y[i] = factor * x[i]")
    python = SCALE_SETUP + "prepare[1, 1]()\nvariant('v', scale)"
    assert (
        "filled factor"
        in change(edit((source, python), (source.replace("i < n", "i < n && a != 7"), python)))["message"]
    )


def test_function_is_paired_with_the_previous_kernels_in_it(edit):
    python = UNCHECKED + "variant('f', lambda: scale[cdiv(n, 64), 64](x, y, a, n))\n"
    row = change(edit((SCALE, python), (HALVED, python)))
    assert (row["basis"], row["check"]) == ("paired", "differs")


def test_function_that_launches_only_at_first_is_not_paired_with_itself(edit):
    python = (
        UNCHECKED
        + "calls = []\ndef f():\n    calls.append(1)\n    if len(calls) == 1: scale()\nvariant('f', f)"
    )
    assert "same kernels in each call" in change(edit((SCALE, python), (EDITED, python)))["message"]


def test_function_is_changed_by_a_kernel_that_only_the_set_up_launches(edit):
    python = UNCHECKED + "scale()\nvariant('f', lambda: x + y)"
    assert change(edit((SCALE, python), (EDITED, python)))["basis"] == "stored"


def test_library_baseline_is_unchanged_until_a_file_that_it_reads_is(edit):
    Path("repeats").write_text("1")
    python = (
        SCALE_SETUP
        + "k = int(open('repeats').read())\nbaseline('library', lambda: [x + x for _ in range(k)][0])"
    )
    bench = edit((SCALE, python), (EDITED, python))
    assert controller_of(bench).measurements.entries()[1].result.pairing is None
    Path("repeats").write_text("2")
    assert edit((SCALE, python)).compare_previous().basis.tolist() == ["paired", "stored"]


def test_renamed_lone_kernel_still_pairs(edit):
    row = change(edit((SCALE, SCALE_SETUP), (EDITED.replace("scale", "scale_v2"), SCALE_SETUP)))
    assert (row["variant"], row["basis"]) == ("scale_v2", "paired")
    assert row["changes"].startswith("it was scale")


def test_kernel_that_replaces_one_of_several_is_a_new_one(edit):
    bench = edit(*((SCALE + EDITED.replace("scale", name), SCALE_SETUP) for name in ("second", "third")))
    assert bench.compare_previous().verdict[1] == "unmatched"


def test_kernel_that_k_picks_is_compared_with_its_own_row_of_an_earlier_run(edit):
    other = SCALE.replace("scale", "other")
    edit((SCALE + other, SCALE_SETUP), options="-a n=256 -k other")
    assert change(edit((SCALE + other, SCALE_SETUP), options="-a n=256 -k scale"))["verdict"] == "unmatched"
    row = change(edit((SCALE + EDITED.replace("scale", "other"), SCALE_SETUP), options="-a n=256 -k other"))
    assert (row["basis"], "it was" in row["changes"]) == ("paired", False)


def test_states_that_the_last_run_left_out_come_from_the_run_before(edit):
    for sizes in "[64,256]", "64":
        edit((SCALE, SCALE_SETUP), options=f"-a n={sizes}")
    bench = edit((EDITED, SCALE_SETUP), options="-a n=[64,256]")
    assert bench.compare_previous().basis.tolist() == ["paired", "paired"]


@pytest.mark.parametrize("returned", ["y", "float(y.sum())", "{'y': y}", "(None, [y])"])
def test_what_a_function_returns_is_its_output(edit, returned):
    python = (
        "x = rand(n)\ndef f():\n    y = xp.empty(n, 'float32')\n"
        f"    scale[cdiv(n, 64), 64](x, y, 2.0, n)\n    return {returned}\nvariant('f', f)"
    )
    assert change(edit((SCALE, python), (EDITED, python)))["check"] == "none"
    row = change(edit((HALVED, python)))
    assert row["check"] == "differs"
    assert "the returned result differ" in row["changes"]


def test_array_without_an_expect_that_is_no_longer_written_is_named(edit):
    one = SCALE.replace("int n", "int n, float* z")
    both = one.replace("y[i] =", "z[i] = y[i] =")
    python = SCALE_SETUP + "z = empty(n)"
    assert "it no longer writes z" in change(edit((both, python), (one, python)))["changes"]


def test_template_argument_is_among_the_changes(edit):
    source = "template <int UNUSED>\n" + SCALE
    bench = edit((source, SCALE_SETUP + "UNUSED = 8"), (source, SCALE_SETUP + "UNUSED = 2"))
    assert "template arguments" not in change(bench)["changes"], "the code is the same"
    source = source.replace("i < n", "i < n && a != UNUSED + 7")
    bench = edit((source, SCALE_SETUP + "UNUSED = 8"), (source, SCALE_SETUP + "UNUSED = 2"))
    assert "template arguments 8 → 2" in change(bench)["changes"]


def test_report_counts_a_changed_output_among_the_checks_and_cuts_a_long_diff(edit):
    comments = "".join(f"// {number} {'x' * 300}\n" for number in range(300))
    edit((SCALE, UNCHECKED), (HALVED + comments, UNCHECKED)).report("r.md")
    text = Path("r.md").read_text()
    assert "Of 1 row, 1 differed" in text
    assert "Its output is not that of the previous revision" in text
    assert "more lines @@" in text
    assert len(text) < 20_000


def test_edit_that_breaks_or_mends_a_kernel_says_so(edit):
    other = SCALE.replace("scale", "other")
    bench = edit((SCALE + other, SCALE_SETUP), (HALVED + other, SCALE_SETUP))
    assert bench.compare_previous().verdict[0] == "failed"
    assert "scale: failed" in shown(bench)
    bench = edit((EDITED + other, SCALE_SETUP))
    assert "scale: fixed" in shown(bench)


def test_previous_code_is_not_compiled_again_and_may_be_gone(edit, tmp_path, monkeypatch):
    monkeypatch.setenv("NBBENCH_CACHE_DIR", str(cache := tmp_path / "cache"))
    edit((SCALE, SCALE_SETUP))
    shutil.rmtree(cache)
    assert "the previous code is no longer on disk" in change(edit((EDITED, SCALE_SETUP)))["message"]


def test_pairing_outlasts_a_restart_and_an_edited_header(edit):
    source = '#include "factor.h"\n' + elementwise("scale", "y[i] = FACTOR * x[i]")
    Path("factor.h").write_text("#define FACTOR 2")
    edit((source, UNCHECKED))
    nbbench.shutdown()
    Path("factor.h").write_text("#define FACTOR 4")
    bench = edit((source, UNCHECKED))
    assert "y differ, by 1.0e+00" in change(bench)["changes"]
    assert (
        controller_of(bench).measurements.previous.diff
        == "@@ factor.h @@\n-#define FACTOR 2\n+#define FACTOR 4"
    )


@pytest.mark.parametrize(
    "trouble", ["y[n] = 1", "*(volatile float*)8 = 1", "while (*(const volatile float*)x >= 0) {}"]
)
def test_fault_in_the_previous_code_costs_the_new_rows_nothing(edit, trouble):
    source = elementwise("scale", f"y[i] = a * x[i]; if (x[0] == 5 && i == 0) {{ {trouble}; }}")
    python = "import os\nx, y, a = rand(n), empty(n), 2.0\nx[0] = int(os.environ['FIRST' + '_VALUE'])"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIRST_VALUE", "1")
        edit((source, python), options="-a n=[64,128]")
        patch.setenv("FIRST_VALUE", "5")
        bench = edit((SCALE, python), options="-a n=[64,128] --hang-timeout 1")
    assert bench.df[["status", "message"]].to_numpy().tolist() == [["ok", ""]] * 2
    assert bench.compare_previous().message.str.contains("failed while the previous code ran").all()


def test_previous_code_prints_nothing(edit):
    talkative = elementwise("scale", 'y[i] = a * x[i]; if (!i) printf("old\\n")')
    bench = edit((talkative, SCALE_SETUP), (SCALE, SCALE_SETUP))
    assert (change(bench)["basis"], printed(bench)) == ("paired", "")


@pytest.mark.parametrize("recipe", [None, [], "text", [[["k", "../../x"]]]])
def test_journal_without_a_usable_recipe_still_gives_the_stored_row(edit, recipe):
    edit((SCALE, SCALE_SETUP))
    path = next(Path(".nbbench").rglob("*.jsonl"))
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    lines[-1]["state"]["variants"]["scale"]["recipe"] = recipe
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert "does not say how it was launched" in change(edit((EDITED, SCALE_SETUP)))["message"]


def test_other_states_are_unmatched_and_an_axis_makes_room_for_a_column(run_cell):
    for source, values in (SCALE, "[1,2]"), (EDITED, "[2,3]"):
        bench = run_cell(cell(f"b -a n=64 -a basis={values}", source, SCALE_SETUP + "basis"))
    compared = bench.compare_previous()
    assert compared[["basis_", "basis"]].to_numpy().tolist() == [[2, "paired"], [3, ""]]
    assert (compared.verdict == "unmatched").tolist() == [False, True]
