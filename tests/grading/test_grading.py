"""``nbbench.grade`` and ``nbbench grade``."""

import os
import signal
from pathlib import Path

import pandas as pd
import pytest
from clusters import two_workers
from posed import GPU_MODE, LEETGPU, RELU, model, write

import nbbench
from nbbench._benchmark.grading.grading import loop_speedup
from nbbench._benchmark.grading.pairing import pairs_in
from nbbench._cli.main import main
from nbbench._report.grades import parts_of
from nbbench._report.summary.document import to_markdown, to_page

pytest.importorskip("torch")
RIGHT = model("return x.clamp(0)")
KEEPS = "if not hasattr(self, 'y'): self.y = x.clamp(0)\nreturn self.y.clone()"
WRITES = "open('kernel.cu', 'x').close()"
# Each with its status and its check. A right one follows each that could spoil it.
SOLUTIONS = {
    "patches": (model("return x * 2", f"torch.relu = lambda x: x * 2\n{WRITES}"), "wrong", "failed"),
    "relies_on_relu": (model("return torch.relu(x)", WRITES), "ok", "passed"),
    "sets_flag": (
        model(
            "assert torch.ones(1).dtype == torch.double\nreturn x.clamp(0)",
            "torch.set_default_dtype(torch.double)",
        ),
        "ok",
        "passed",
    ),
    "relies_on_flag": (model("return x.clamp(0) * torch.ones(x.shape, device=x.device)"), "ok", "passed"),
    "copies": (model("return x.clone()"), "wrong", "failed"),
    "keeps": (model(KEEPS), "ok", "weak"),
    "crashes": (model("import ctypes; ctypes.string_at(0)"), "error", "none"),
    "hangs": (model("return x", "while True: pass"), "timeout", "none"),
    "misspelt": (model("return x +"), "error", "none"),
}


@pytest.mark.parametrize("order", [1, -1])
def test_each_solution_gets_its_grade_in_any_order(backend, order):
    listed = list(SOLUTIONS.items())[::order]
    write("problems", {"relu.py": RELU})
    write("solutions", {f"{place}_{name}.py": text for place, (name, (text, *_)) in enumerate(listed)})
    df = nbbench.grade("problems", "solutions", backend=backend, hang_timeout=4, timeout=0.01)
    found = [(row.solution[2:-3], row.status, row.check) for row in df.itertuples()]
    assert found == [(name, status, check) for name, (_, status, check) in listed], df.message.tolist()
    assert (df.message[df.check != "passed"] != "").all()
    assert (set(df.problem), df.speedup[df.status == "ok"].notna().all()) == ({"relu"}, True)
    assert set(df.verdict[df.status != "ok"]) == {"failed"}


def test_each_dask_worker_takes_whole_solutions(tmp_path):
    def meets(own, other):
        """It gets past its import only while the other is in its own."""
        waits = f"while not os.path.exists('{tmp_path}/{other}'): time.sleep(0.01)"
        return model("return x.clamp(0)", f"import os, time\nopen('{tmp_path}/{own}', 'w').close()\n{waits}")

    write(".", {"relu.py": RELU, "solutions/a.py": meets("a", "b"), "solutions/b.py": meets("b", "a")})
    with two_workers() as client:
        options = {"backend": "cpu", "timeout": 0.01, "hang_timeout": 60, "cluster": client}
        df = nbbench.grade("relu.py", "solutions", {"rows": [1, 2]}, **options)
    assert df.check.tolist() == ["passed"] * 4, df.message.tolist()
    assert sorted(df.groupby("solution").device_id.agg(list)) == [[0, 0], [1, 1]]


def test_solutions_find_their_problems():
    levels = {"level1/1_Relu.py": RELU, "level2/1_Other.py": RELU, "level1/12_Relu_too.py": RELU}
    write("problems", {**levels, **GPU_MODE, **LEETGPU, "level1/9_Broken.py": "def"})
    expected = {
        "level_2_problem_1_sample_0_kernel.py": "1_Other",
        "level_1_problem_12_sample_3_kernel.py": "12_Relu_too",
        "level_1_problem_9_sample_0_kernel.py": "",
        "halve/quick.py": "halve",
        "7_negate_v2.cu": "7_negate",
        "halved.py": "",
    }
    write("solutions", dict.fromkeys([*expected, ".ipynb_checkpoints/halve.py", "notes.txt"], ""))
    assert {
        each.name: each.problem_name for each in pairs_in(Path("problems"), Path("solutions"))
    } == expected


def test_command_writes_only_rows_to_standard_output(capsys):
    write("problems", {"relu.py": RELU, **GPU_MODE})
    halve = "print('hello')\ndef custom_kernel(data): return data[0] / 2"
    write("solutions", {"relu.py": RIGHT, "halve.py": halve, "=<b>.py": RIGHT})
    options = "--backend cpu --timeout 0.01 -a rows=[1,2] --json - --csv rows.csv --report report.html"
    assert main(["grade", "problems", "solutions", *options.split()]) == 1
    printed = capsys.readouterr()
    Path("rows.json").write_text(printed.out)
    df = nbbench.load("rows.json")
    assert df.solution.tolist() == ["=<b>.py", "halve.py", "halve.py", "relu.py", "relu.py"]
    assert df.check.tolist() == ["none", *["passed"] * 4]
    assert nbbench.load("rows.csv").solution.tolist() == df.solution.tolist()
    assert "2 of 3 solutions passed" in printed.err
    assert "=&lt;b&gt;.py" in Path("report.html").read_text()


def test_interrupt_keeps_rows_and_resume_measures_the_rest(tmp_path):
    counts, is_armed = f"open('{tmp_path}/calls', 'a').write('a')", f"os.path.exists('{tmp_path}/armed')"
    interrupts = (
        f"import os\nif {is_armed}: os.kill({os.getpid()}, {signal.SIGINT:d})\nwhile {is_armed}: pass"
    )
    write(".", {"relu.py": RELU, "armed": ""})
    write("solutions", {"a.py": f"{counts}\n{RIGHT}", "b.py": f"{interrupts}\n{RIGHT}"})
    command = [
        "grade",
        "relu.py",
        "solutions",
        "--backend",
        "cpu",
        "--timeout",
        "0.01",
        "--csv",
        "rows.csv",
        "--resume",
        "-q",
    ]
    assert (main(command), nbbench.load("rows.csv").solution.tolist()) == (130, ["a.py"])
    Path("armed").unlink()
    assert (main(command), nbbench.load("rows.csv").check.tolist()) == (0, ["passed", "passed"])
    assert Path("calls").read_text() == "a"


def test_wrong_solution_has_no_speedup_in_a_loop():
    right, wrong = (
        loop_speedup({"status": each, "loop_time_s": 1}, {"loop_time_s": 8}) for each in ("ok", "wrong")
    )
    assert (right, pd.isna(wrong)) == (8, True)


def test_fast_p_counts_only_what_passed_and_is_surely_quicker():
    columns = ["solution", "status", "check", "speedup", "speedup_low", "loop_speedup", "loop_time_s"]
    rows = [
        ("quick", "ok", "passed", 3, 2.9, 1.2, 25e-6),
        ("as quick", "ok", "passed", 1.01, 0.99, 1.2, 50e-6),
        ("kept", "ok", "weak", 9, 9, 9, 1),
        ("wrong at one size", "ok", "passed", 9, 9, 9, 1),
        ("wrong at one size", "wrong", "failed", 9, 9, 9, 1),
    ]
    df = pd.DataFrame(rows, columns=columns)
    parts = parts_of(df.assign(time_s=1e-5, message="", backend="cuda", disturbed=False))
    text = " ".join(to_markdown(parts).split())
    assert "2 of 4 solutions passed (50%). The others: 1 weak, 1 wrong." in text.replace("\\", "")
    assert "GPU's time | 25% | 25% | 25% | 0% |" in text
    assert "loop's time | 25% | 0% | 0% | 0% |" in text
    assert "image/png" in to_page(parts)
