import pandas as pd
import pytest

import nbbench
from nbbench import InputError, compare
from nbbench._model.recipe import Pairing
from nbbench._model.statistics import Estimate, with_host_error
from nbbench._report.edits import describe
from nbbench._results.comparison import against_baseline
from nbbench._results.edits import Side, change_between
from nbbench._results.frame import to_frame
from nbbench._results.ranking import best
from nbbench._results.verdicts import outcomes_of


def frame(*rows):
    return to_frame(rows, [name for name in ("n", "block") if any(name in row for row in rows)])


def describe_change(before, after):
    """Word the change between two frames whose rows correspond in order."""
    old, new = (
        [Side(*each, None) for each in zip(df.to_dict("records"), outcomes_of(df), strict=True)]
        for df in (before, after)
    )
    changes = [change_between(*pair, Pairing()) for pair in zip(old, new, strict=True)]
    return "\n".join(describe(changes, ["n"] if "n" in after else [], "revision").lines)


def test_speedup_is_the_references_time_over_the_others(row):
    before = frame(row("a"), row("b"), row("c"))
    result = compare(before, frame(row("a", 50e-6), row("b", 125e-6), row("c")))
    assert list(result.columns) == [
        "benchmark",
        "variant",
        "speedup",
        "speedup_low",
        "speedup_high",
        "verdict",
    ]
    assert result.speedup.tolist() == pytest.approx([2, 0.8, 1])
    assert result.verdict.tolist() == ["faster", "slower", "same"]


def test_drift_widens_the_interval_between_runs_but_not_within_one(row):
    between = compare(frame(row()), frame(row(time=99.3e-6))).iloc[0]
    within = against_baseline(frame(row("a"), row("b", 99.3e-6))).iloc[1]
    assert (between.verdict, within.verdict) == ("unclear", "same")


@pytest.mark.parametrize(
    ("time", "words"), [(97e-6, "places in memory"), (103e-6, "places in memory"), (110e-6, "slower")]
)
def test_small_change_against_a_stored_row_gets_no_verdict(row, time, words):
    before, after = (frame(row(time=each, check="passed")) for each in (100e-6, time))
    assert words in describe_change(before, after)


def test_rows_on_one_side_only_are_unmatched(row):
    result = compare(frame(row(n=1), row(n=2)), frame(row(n=2), row(n=3)))
    assert dict(zip(result.n, result.verdict, strict=True)) == {1: "unmatched", 2: "same", 3: "unmatched"}
    assert result.n.dtype == "int64"


def test_runs_with_different_axes_do_not_match(row):
    assert set(compare(frame(row(n=1)), frame(row(n=1, block=64))).verdict) == {"unmatched"}


def test_benchmarks_with_different_axes_match_despite_their_gaps(results):
    assert compare(results, results[::-1]).verdict.tolist() == ["same", "unclear", "failed", "same", "same"]


@pytest.mark.parametrize("status", ["wrong", "error", "timeout"])
def test_a_failed_row_is_never_favoured(row, status):
    df = frame(row("good"), row("bad", 1e-6, status=status))
    assert best(df, []).variant.tolist() == ["good"]
    for result in against_baseline(df), compare(frame(row("good"), row("bad")), df), compare(df[:1], df):
        assert result.verdict[1] == "failed"
        assert pd.isna(result.speedup[1])


def test_neither_a_skipped_row_nor_a_mended_one_has_failed(row):
    before = frame(row("skipped"), row("mended", 1e-6, status="wrong"))
    assert compare(before, frame(row("skipped", status="skipped"), row("mended"))).verdict.eq("unclear").all()


def test_emulation_gives_a_ratio_but_no_verdict(row):
    slow, fast = frame(row(backend="cpu")), frame(row(time=1e-5, backend="cpu"))
    assert compare(slow, fast)[["speedup", "verdict"]].iloc[0].tolist() == [pytest.approx(10), "unclear"]
    assert against_baseline(slow).verdict[0] == "unclear"
    assert "emulation gives no verdict" in describe_change(slow, fast)


def test_mixed_backends_are_refused(row):
    with pytest.raises(InputError, match="cpu and cuda"):
        compare(frame(row(backend="cpu")), frame(row()))


def test_a_history_is_refused_naming_the_repeated_row(row):
    with pytest.raises(InputError, match="reference has 2 rows for benchmark=b, variant=k, n=4"):
        compare(frame(row(n=4), row(n=4)), frame(row(n=4)))


@pytest.mark.parametrize(("other", "message"), [("new.csv", "nbbench.load"), (pd.DataFrame(), "lacks")])
def test_anything_but_results_is_refused(row, other, message):
    with pytest.raises(InputError, match=message):
        compare(frame(row()), other)


def test_states_that_a_cluster_moved_to_another_device_still_match(row):
    before = frame(row(n=1, device_id=0), row(n=2, device_id=1))
    after = frame(row(n=1, device_id=1), row(n=2, device_id=0))
    assert compare(before, after).verdict.tolist() == ["same", "same"]


def test_a_state_on_several_devices_matches_by_device(row):
    result = compare(frame(row(device_id=0), row(time=2e-4, device_id=1)), frame(row(device_id=1)))
    assert dict(zip(result.device_id, result.verdict, strict=True)) == {0: "unmatched", 1: "faster"}


def test_card_models_are_never_pooled(row):
    mixed = frame(row(n=1), row(n=2, time=2e-4, device="A100", device_id=1))
    assert compare(mixed, frame(row(n=1), row(n=2))).verdict.tolist() == ["same", "unmatched", "unmatched"]
    assert best(mixed, []).device.tolist() == ["H100", "A100"]


def test_one_card_model_can_be_compared_with_another(row):
    assert compare(frame(row(time=2e-4, device="A100")), frame(row())).verdict[0] == "faster"


def test_raw_event_times_are_used_against_nvbench(row):
    theirs = frame(row(time=13e-6, event_time_s=13e-6, revision="nvbench"))
    ours = frame(row(time=10e-6, event_time_s=13e-6))
    assert compare(theirs, ours).speedup[0] == compare(ours, theirs).speedup[0] == 1


def test_the_baseline_is_the_declared_variant_or_else_the_first(row):
    df = frame(row("a", n=1), row("b", 2e-4, n=1, baseline=True), row("a", n=2), row("b", 2e-4, n=2))
    df.index = [7, 7, 3, 1]
    result = against_baseline(df)
    assert result.speedup.tolist() == [2, 1, 1, 0.5]
    assert result.index.tolist() == [7, 7, 3, 1]


def test_each_device_has_its_own_baseline(row):
    df = frame(row("a"), row("b", 5e-5), row("a", 4e-4, device_id=1), row("b", device_id=1))
    assert against_baseline(df).speedup.tolist() == [1, 2, 1, 4]


def test_best_picks_the_fastest_row_of_each_group(row):
    df = frame(*(row(n=n, block=block, time=1 + abs(block - n)) for n in (64, 128) for block in (64, 128)))
    assert best(df, ["n"]).block.tolist() == [64, 128]
    with pytest.raises(InputError, match="Did you mean block"):
        best(df, ["blok"])


def test_empty_runs_give_empty_answers():
    empty = to_frame([], ["n"])
    assert compare(empty, empty).empty
    assert against_baseline(empty).empty
    assert best(empty, ["n"]).empty
    assert describe_change(empty, empty) == ""


def test_a_change_is_told_in_one_sentence(row):
    before = frame(*(row("tiled", 131e-6, n=n) for n in range(6)))
    after = frame(*(row("tiled", 100e-6 if n else 131e-6, n=n, revision="r2") for n in range(6)))
    assert describe_change(before.assign(check="passed"), after.assign(check="passed")) == (
        "tiled: 1.31x faster than the previous revision on 5 of 6 sizes, same on 1"
    )
    assert "no verdict on 5 rows, since it has no expect" in describe_change(before, after)


def test_the_sentence_tells_what_broke_what_was_mended_and_what_stayed(row):
    before = frame(row("a"), row("b", status="wrong"), row("c"), row("d"))
    after = frame(row("a", status="wrong"), row("b"), row("c"), row("d", 2e-4)).assign(revision="r2")
    assert describe_change(before, after) == (
        "a: failed; b: fixed; d: 2.00x slower than the previous revision; c: no change in speed"
    )


@pytest.mark.parametrize("doubt", ["weak", "differs"])
def test_doubtful_row_keeps_its_figure_but_wins_on_neither_side(row, doubt):
    def judged(reference, other):
        [result] = nbbench.compare(to_frame([reference], []), to_frame([other], [])).to_dict("records")
        return round(result["speedup"], 1), result["verdict"]

    slow, quick = row(time=2e-4), row(time=1e-4)
    doubtful = {"check": doubt}
    assert judged(slow, quick | doubtful) == (2, "unclear")
    assert judged(quick | doubtful, slow) == (0.5, "unclear")
    assert judged(slow | doubtful, quick) == (2, "faster")
    assert judged(quick | doubtful, slow | doubtful) == (0.5, "slower")


@pytest.mark.parametrize("doubt", ["weak", "differs"])
def test_best_takes_a_doubtful_row_only_where_no_other_is_left(row, doubt):
    rows = [row("quick", 1e-6, n=n, check=doubt) for n in (1, 2)] + [row("slow", 1e-3, n=1, check="passed")]
    assert best(to_frame(rows, ["n"]), ["n"])[["n", "variant"]].to_numpy().tolist() == [
        [1, "slow"],
        [2, "quick"],
    ]


def test_edit_that_loses_accuracy_says_so_beside_its_speed_up(row):
    before = to_frame([row(time=2e-4, check="passed", check_error=1e-7)], [])
    after = to_frame([row(time=1e-4, check="passed", check_error=6e-6, revision="r2")], [])
    assert describe_change(before, after) == "k: 2.00x faster than the previous revision\n  k: 60x the error"


@pytest.mark.parametrize("side", [0, 1])
def test_disturbed_row_gets_no_verdict_and_gives_none(row, side):
    rows = [row("a", disturbed=side == 0), row("b", 200e-6, disturbed=side == 1)]
    assert against_baseline(frame(*rows)).verdict[1] == "unclear"
    before, after = frame(rows[0]), frame(rows[1] | {"variant": "a"})
    with pytest.warns(UserWarning, match="no verdict on 1 row, since another process"):
        assert compare(before, after)[["speedup", "verdict"]].to_numpy().tolist() == [[0.5, "unclear"]]
    assert "another process" in describe_change(before, after)
    with pytest.warns(UserWarning, match="the best may be another"):
        assert list(best(frame(*rows), []).variant) == ["a"]


def test_clocks_over_three_percent_apart_withhold_the_verdict_between_runs_on_one_model(row):
    before = frame(row(clock_hz=1.5e9))
    assert compare(before, frame(row(time=50e-6, clock_hz=1.54e9))).verdict[0] == "faster"
    assert compare(before, frame(row(time=50e-6, clock_hz=2e9, device="H200"))).verdict[0] == "faster"
    after = frame(row(time=50e-6, clock_hz=1.55e9))
    with pytest.warns(UserWarning, match="clock went from 1,500 to 1,550 MHz"):
        assert compare(before, after).verdict[0] == "unclear"
    assert "no verdict on 1 row, since the GPU's clock" in describe_change(before, after)


def test_work_on_the_cpu_blunts_verdicts_between_runs_but_hardly_within_a_state(row):
    def on_host(variant, time):
        _, margin, _, paired = with_host_error(Estimate(time, time / 100, 100, time / 100), time)
        return row(variant, time, paired_margin_s=paired) | {"time_high_s": time + margin}

    assert against_baseline(frame(on_host("a", 3e-3), on_host("b", 2e-3))).verdict[1] == "faster"
    assert against_baseline(frame(on_host("a", 2.1e-3), on_host("b", 2e-3))).verdict[1] == "unclear"
    assert compare(frame(on_host("a", 4e-3)), frame(on_host("a", 2e-3))).verdict[0] == "unclear"
    assert compare(frame(on_host("a", 20e-3)), frame(on_host("a", 2e-3))).verdict[0] == "faster"
