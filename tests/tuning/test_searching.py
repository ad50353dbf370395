"""``--tune``, with real kernels. A summary serves as the objective wherever the winner must be certain."""

from pathlib import Path

import pytest
from kernels import SCALE, SCALE_SETUP, cell, elementwise, notes

import nbbench
from nbbench._cli.main import main

QUICK = "--no-batch --timeout 0.002"
SPACE = "-a p=[0:19] -a q=[0:19] --tune p,q --objective summary_cost"
BOWL = SCALE_SETUP + "summary('cost', 1 + (p - 13) ** 2 + (q - 4) ** 2)\n"
LIBRARY = "baseline('library', lambda: x + x)\n"


@pytest.fixture
def tune(run_cell):
    def run(options, python=BOWL, source=SCALE):
        return run_cell(cell(f"b {QUICK} {options}", source, python))

    return run


def test_each_size_gets_a_search_of_its_own(tune):
    bench = tune(f"-a n=[32,64] {SPACE} --budget 56", BOWL.replace("13", "n // 8"))
    assert bench.df.groupby("n").size().tolist() == [56, 56]
    assert bench.best()[["n", "p", "q"]].to_numpy().tolist() == [[32, 4, 4], [64, 8, 4]]
    top = bench.top(3)
    assert top.ratio_to_best.tolist() == [1, 2, 2] * 2
    assert top.tied.tolist() == [True, False, False] * 2


def test_baseline_is_timed_once_for_each_search_and_never_wins(tune):
    bench = tune("-a n=[64,4096] -a block=[32:320:32] --tune block", SCALE_SETUP + LIBRARY)
    df, top = bench.df, bench.top()
    assert df.query("variant == 'library'").n.tolist() == df.query("baseline").n.tolist() == [64, 4096]
    assert set(bench.best().variant) == set(top.variant) == {"scale"}
    library = df.query("baseline").set_index("n").time_s
    assert top.speedup.tolist() == pytest.approx((library[top.n].to_numpy() / top.time_s).tolist())
    assert bench.compare().speedup.max() == top.speedup.max()
    assert bench.best().time_s.tolist() == df.query("not baseline").groupby("n").time_s.min().tolist()


@pytest.mark.parametrize(
    ("axis", "source"),
    [
        ("-a block", elementwise("old", "y[i] = 2 * x[i]")),
        ("-a p", "template <int p>" + elementwise("old", "y[i] = 2 * x[i]")),
        ("-a p", elementwise("old", "y[i] = 2 * x[i]").replace("int n", "int n, int p")),
    ],
)
def test_baseline_that_follows_a_tuned_axis_is_refused(tune, shell, axis, source):
    bench = tune(f"-a n=64 {axis}=32 --tune {axis[3:]}", SCALE_SETUP + "baseline('old', old)", SCALE + source)
    with pytest.raises(nbbench.InputError, match="baseline's launch or code changes"):
        bench.run(**{axis[3:]: [32, 64]})


def test_resume_does_not_get_round_a_refused_baseline(tune):
    source, python = SCALE + elementwise("old", "y[i] = 2 * x[i]"), SCALE_SETUP + "baseline('old', old)"
    for _ in range(2):
        with pytest.raises(nbbench.InputError, match="baseline's launch or code changes"):
            tune("-a n=64 -a block=[32,64] --tune block --resume", python, source)


@pytest.mark.gpu
def test_baseline_whose_code_follows_a_tuned_macro_is_refused(run_gpu_cell):
    source = SCALE + elementwise("old", "for (int j = 0; j < TILE; ++j) y[i] = 2 * ((volatile float*)x)[i]")
    python = SCALE_SETUP + "baseline('old', old)"
    bench = run_gpu_cell(cell(f"b {QUICK} -a n=64 -D TILE=1 --tune TILE", source, python))
    with pytest.raises(nbbench.InputError, match="baseline's launch or code changes"):
        bench.run(TILE=[1, 2])


def test_baseline_kernel_with_a_launch_of_its_own_is_timed_once(tune):
    source = elementwise("old", "y[i] = 2 * x[i]") + elementwise("tiled", "y[i] = 2 * x[i] + 0 * TILE")
    python = SCALE_SETUP + "baseline('old', old[cdiv(n, 64), 64])"
    bench = tune("-a n=[64,128] -a block=[32,64] -D TILE=[1,2] --tune block,TILE", python, source)
    assert bench.df.groupby("variant").size().to_dict() == {"old": 2, "tiled": 8}


@pytest.mark.parametrize(
    "python",
    [
        "table = asarray([p], dtype='int')\nbaseline('old', old)",
        "table = xp.full(1, p, dtype='int32')\nbaseline('old', old)",
        "table = zeros(1, dtype='int')\nconstant('steps', p)\nbaseline('old', old)",
        "table, padded = zeros(1, dtype='int'), rand(n * p)\nbaseline('old', lambda: x + x + 0 * padded[0])",
    ],
    ids=["a table", "a library's table", "a constant", "a function's longer array"],
)
def test_row_gets_no_speedup_over_a_baseline_that_had_other_inputs(tune, python):
    source = SCALE + "__constant__ int steps;" + elementwise("old", "y[i] = 2 * x[i] + 0 * steps * *table")
    source = source.replace("int n) { int i", "int n, const int* table) { int i")
    for _ in range(2):
        with pytest.warns(UserWarning, match="rows with other ones get no speed-up"):
            bench = tune("-a n=64 -a p=[1:3] --tune p --resume", SCALE_SETUP + python, source)
        [timed_at] = bench.df.query("baseline").p
        assert bench.top().dropna(subset="speedup").p.tolist() == [timed_at]
        assert set(bench.compare().query("p != @timed_at").verdict) == {"unmatched"}


def test_baseline_keeps_its_speedups_beside_unseeded_floats_and_a_candidates_own_table(tune):
    python = (
        "x, y, a = asarray(np.random.default_rng().random(n, 'f')), empty(n), 2\n"
        f"table = asarray([p], dtype='int')\nexpect(y, x + x)\n{LIBRARY}"
    )
    bench = tune("-a n=64 -a p=[1:3] --tune p", python, SCALE.replace("int n", "int n, const int* table"))
    assert bench.top().speedup.notna().tolist() == [True] * 3


def test_without_a_declared_baseline_every_kernel_can_win(tune):
    bench = tune(
        "-a n=64 -a block=[32,64] --tune block", SCALE_SETUP, SCALE + SCALE.replace("scale", "other")
    )
    assert (len(bench.top()), bench.df.baseline.any(), bench.top().speedup.isna().all()) == (4, False, True)


def test_rate_is_maximised(tune):
    python = SCALE_SETUP + "summary('widgets_per_s', p)"
    assert tune("-a n=8 -a p=[1:5] --tune p --objective summary_widgets_per_s", python).best().p.tolist() == [
        5
    ]


def test_budget_goes_on_and_counts_what_is_there(tune):
    bench = tune(f"-a n=8 {SPACE} --budget 10")
    first = bench.df
    assert len(bench.run()) == 10
    assert len(bench.run(budget=25)) == len(bench.history) == 25
    assert set(first.time_s) < set(bench.df.time_s)
    with pytest.warns(UserWarning, match="Nothing is left to try"):
        bench.run(budget=5)


def test_time_that_is_up_at_once_still_gives_each_search_a_batch(tune):
    assert tune(f"-a n=[8,16] {SPACE} --budget 0.001s").df.groupby("n").size().tolist() == [8, 8]


def test_wrong_crashing_hanging_and_refused_configurations_are_rows_and_condemn_no_other(tune):
    source = elementwise(
        "scale",
        "y[i] = p == 0 ? 0 : a * x[i]; if (p == 1) __trap();"
        "while (p >= 2 && p <= 4 && *(volatile float*)x >= 0) {}",
    ).replace("int n", "int n, int p")
    python = SCALE_SETUP + LIBRARY + "assert p != 5\nsummary('cost', p)"
    bench = tune("-a n=64 -a p=[0:7] --tune p --objective summary_cost --hang-timeout 0.5", python, source)
    statuses = bench.df.query("variant == 'scale'").status.tolist()
    assert statuses == ["wrong", "error", "timeout", "timeout", "timeout", "error", "ok", "ok"]
    assert bench.best().p.tolist() == [6]
    assert bench.df.query("variant == 'library'").status.tolist() == ["ok"]


def test_unchecked_configuration_that_disagrees_with_the_rest_does_not_win(tune):
    python = "x, y, a, grid = randn(n), empty(n), 2.0, cdiv(n, block) - (p == 0)\nsummary('cost', p)"
    bench = tune("-a n=1024 -a p=[0:3] -a block=[32,64] --tune p,block --objective summary_cost", python)
    assert set(bench.df.query("p == 0").check) == {"differs"}
    assert bench.best().p.tolist() == [1]


def test_interrupt_keeps_the_best_so_far_and_resume_goes_on_after_a_restart():
    class Stopper(nbbench.Hooks):
        def row_finished(self, benchmark, row):
            if len(benchmark.df) == 11:
                raise KeyboardInterrupt

    def setup(state):
        state.variant("f", lambda: None)
        state.summary("cost", state["p"])

    def benchmark(**more):
        options = {"tune": "p", "budget": 20, "objective": "summary_cost", "timeout": 0.002}
        return nbbench.Benchmark("b", "", {"p": range(100)}, setup, **options, **more)

    first = benchmark(hooks=[Stopper()])
    with pytest.raises(nbbench.Interrupted):
        first.run()
    assert first.best().p.tolist() == [first.df.p.min()]
    first.report("r.md")
    assert "Unfinished: the search had 9 states still to try" in Path("r.md").read_text()
    again = benchmark(resume=True).run()
    assert len(again) == 20
    assert len(again.merge(first.df, on=["p", "time_s"])) == 11


def test_output_has_the_winner_as_code_and_says_what_is_in_doubt(shell, capsys):
    source = "template <typename T, int U>\n" + SCALE.replace("a *", "a * (TILE > 0) *")
    axes = "-a n=64 -D TILE=[8] -a T=[double] -a U=[1,2] --tune TILE,T,U --objective summary_cost"
    python = "x, y, a = rand(n * U**8), empty(n), 2.0\nsummary('cost', -U)"
    shell.run_cell(cell(f"b {QUICK} {axes} --report r.md", source, python).replace(" -q", "")).raise_error()
    for text in capsys.readouterr().out, Path("r.md").read_text():
        assert "#define TILE 8\nusing T = double;\nconstexpr int U = 2;" in text
        assert "The winner has no expect" in text
        assert "change the amount of work" in text


def test_plot_shows_the_best_so_far(tune):
    bench = tune(f"-a n=8 {SPACE} --budget 12")
    dots, best = bench.plot().axes[0].lines
    assert list(dots.get_ydata()) == bench.history.summary_cost.tolist()
    assert list(best.get_ydata()) == bench.history.summary_cost.cummin().tolist()


def test_error_in_every_state_ends_the_search_early(run_cell, shell):
    with pytest.raises(nbbench.InputError, match="nonsense"):
        run_cell(cell(f"b -a n=8 {SPACE}", SCALE, BOWL + "nonsense()"))
    assert len(shell.user_ns["b"].df) == 32


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--tune blok", "Did you mean block"),
        ("--tune n", "the smallest would always win"),
        ("--budget 10", "Name its axes with --tune"),
        ("--tune block --budget 0", "such as 200 or 60s"),
        ("--tune block --budget soon", "such as 200 or 60s"),
        ("--tune block --objective time", "Did you mean time_s"),
        ("--tune block --objective flops_per_s", "needs throughput"),
        ('--tune block --where "block > 64"', "No combination"),
        ("--tune block --profile", "does not go with --tune"),
        ("--tune block --skip-time 0.001", "would skip the quickest"),
    ],
)
def test_slip_is_named(tune, options, words):
    with pytest.raises(nbbench.InputError, match=words):
        tune(f"-a n=8 -a block=[32,64] {options}", SCALE_SETUP)


def test_summary_says_how_much_was_tried_what_wins_and_where_the_baseline_ran(tune):
    bench = tune(f'-a n=8 {SPACE} --budget 1e1 --where "p != q" --report r.md', BOWL + LIBRARY)
    report, baseline = Path("r.md").read_text().replace("\\", ""), bench.df.query("baseline").iloc[0]
    assert "10 states tried. The declared values make 400 combinations before --where." in report
    assert "The lowest summary_cost wins." in report
    assert f"timed once, at p = {baseline.p}, q = {baseline.q}:" in report
    with pytest.raises(nbbench.InputError, match="not compared"):
        bench.compare_previous()


def test_axis_called_budget_is_still_an_axis(run_cell):
    bench = run_cell(cell("b -a n=8 -a budget=1", SCALE, SCALE_SETUP + "summary('b', budget)"))
    assert bench.run(budget=7).budget.tolist() == [7]


def test_top_of_a_plain_sweep_goes_by_size(run_cell):
    bench = run_cell(cell(f"b {QUICK} -a n=[64,4096] -a block=[32,64,128]", SCALE, SCALE_SETUP))
    assert bench.top(2).n.tolist() == [64, 64, 4096, 4096]
    assert bench.top(1).time_s.tolist() == bench.best().time_s.tolist()


def test_command_line_turns_a_sweep_into_a_search(capsys):
    Path("s.py").write_text(
        f"import nbbench\nb = nbbench.Benchmark('b', {SCALE!r}, dict(n=64, block=range(1, 99)))"
    )
    assert (
        main(["run", "s.py", "--tune", "block", "--budget", "9", "--timeout", "0.002", "--csv", "a.csv"]) == 0
    )
    assert len(nbbench.load("a.csv")) == 9
    assert "constexpr auto block = " in capsys.readouterr().out


def test_unchecked_configuration_is_compared_though_it_is_a_scalar_argument(tune):
    source = SCALE.replace("int n", "int n, int p").replace("i < n", "i < n - 200 * (p == 0)")
    python = "x, y, a = randn(n), empty(n), 2.0\nsummary('cost', p)"
    bench = tune("-a n=1024 -a p=[0:3] --tune p --objective summary_cost", python, source)
    assert bench.df.check.tolist()[0] == "differs"
    assert bench.best().p.tolist() == [1]


@pytest.mark.parametrize("again", ["--tune block --objective event_time_s", ""])
def test_resume_takes_no_rows_of_a_search_for_another_purpose(tune, again):
    axes = "-a n=64 -a block=[32,64]"
    tune(f"{axes} --tune block", SCALE_SETUP + LIBRARY)
    assert "--objective" in notes(tune(f"{axes} {again} --resume", SCALE_SETUP + LIBRARY))


def test_rows_without_a_figure_and_searches_without_a_winner_are_told(tune):
    python = SCALE_SETUP + "if p: summary('cost', p)\nif n == 16: expect(y, x)"
    bench = tune("-a n=[8,16] -a p=[0:2] --tune p --objective summary_cost --report r.md", python)
    report = Path("r.md").read_text().replace("\\", "")
    assert "summary_cost is missing in 1 right row" in report
    assert "No row can win" in report.partition("The best for n")[2]
    with pytest.warns(UserWarning, match="missing in 1 right row"):
        assert bench.best().p.tolist() == [1]


def test_baseline_is_timed_though_its_state_is_skipped_and_not_again_for_other_values(tune):
    python = (
        SCALE_SETUP + LIBRARY + "import os\nif not os.path.exists('seen'): os.mkdir('seen'); skip(str(p))"
    )
    bench = tune("-a n=8 -a p=[0:3] --tune p", python)
    assert bench.df.query("baseline").status.tolist() == ["ok"]
    bench.run(p=[7, 8])
    assert bench.df.baseline.sum() == 1


def test_winner_as_code_names_its_kernel_and_time_breaks_a_tie(tune):
    source = SCALE.replace("y[i] =", "if (!i) __nanosleep(2000000); y[i] =") + SCALE.replace("scale", "quick")
    bench = tune(
        "-a n=8 -a p=[0:1] --tune p --objective summary_cost --report r.md", BOWL.replace("q", "4"), source
    )
    assert bench.best().variant.tolist() == ["quick"]
    assert "// For the variant 'quick'" in Path("r.md").read_text()
    assert "constexpr auto p = 1;\n// Measured as quick<<<1, 256>>>" in Path("r.md").read_text()
