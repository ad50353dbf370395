"""What an edit did, in words."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import geometric_mean
from typing import NamedTuple

from nbbench._model.sizes import size_axes
from nbbench._model.statistics import Speedup
from nbbench._model.text import counted
from nbbench._report.rows import state_label
from nbbench._results.edits import Change

_MOST_NAMES = 3


class Edit(NamedTuple):
    """The verdicts in one sentence, a line for each further thing to know, and the source's diff."""

    sentence: str = ""
    details: Sequence[str] = ()
    diff: str = ""
    # One for each row, or none where they would tell nothing.
    speedups: Sequence[Speedup] = ()

    @property
    def lines(self) -> list[str]:
        return [self.sentence, *(f"  {line}" for line in self.details)] if self.sentence else []


def describe(changes: Sequence[Change], axes: Sequence[str], earlier: str, diff: str = "") -> Edit:
    """Sum the changes up against the `earlier` one, "revision" or "run". Say nothing if they share no row."""
    by_variant: dict[str, list[Change]] = defaultdict(list)
    for change in changes:
        if not {change.previous_status, change.row["status"]} & {"", "skipped"}:
            by_variant[change.row["variant"]].append(change)
    if not by_variant:
        return Edit()
    compared = [change for own in by_variant.values() for change in own]
    is_timed = any(each.basis in ("paired", "stored") and each.row["backend"] != "cpu" for each in compared)
    details = [line for variant, own in by_variant.items() for line in _differences(variant, own, axes)]
    return Edit(
        _sentence(by_variant, _noun(compared, axes), f"the previous {earlier}"),
        [*details, *_reasons(compared)],
        diff,
        [change.speedup for change in changes] if is_timed else (),
    )


def _noun(changes: Sequence[Change], axes: Sequence[str]) -> str:
    values = {name: list({each.row[name] for each in changes}) for name in axes}
    varying = {name: own for name, own in values.items() if len(own) > 1}
    is_one_size = len(varying) == len(size_axes(varying, {})) == 1
    return "size" if is_one_size and len({each.row["device_id"] for each in changes}) == 1 else "state"


def _sentence(by_variant: dict[str, list[Change]], noun: str, earlier: str) -> str:
    clauses: list[str] = []
    steady: dict[str, list[str]] = defaultdict(list)

    def unless_said(words: str) -> str:
        return "" if any(earlier in clause for clause in clauses) else f" {words} {earlier}"

    for variant, own in by_variant.items():
        if kind := _steadiness(own):
            steady[kind].append(variant)
        else:
            clauses.append(f"{variant}: {_tally(own, noun, unless_said('than'))}")
    for kind, variants in steady.items():
        subject = ", ".join(variants) if len(variants) <= _MOST_NAMES else counted(len(variants), "variant")
        words = {
            "unchanged": f"the same code, launch and set-up{unless_said('as')}",
            "emulated": f"CPU emulation gives no verdict on speed{unless_said('against')}",
            "withheld": f"no verdict{unless_said('against')}",
            "same": f"no change in speed{unless_said('from')}",
            "unclear": f"no clear change{unless_said('from')}",
        }
        clauses.append(f"{subject}: {words[kind]}")
    return "; ".join(clauses)


def _steadiness(changes: list[Change]) -> str:
    """Name the way in which none of a variant's rows is faster, slower, failed or fixed, if none is."""
    verdicts = set(map(_verdict, changes))
    if not verdicts <= {"same", "unclear"}:
        return ""
    if all(change.basis == "unchanged" for change in changes):
        return "unchanged"
    if changes[0].row["backend"] == "cpu":
        return "emulated"
    if verdicts == {"same"}:
        return "same"
    if any(change.why_withheld for change in changes):
        return "withheld"
    return "unclear" if verdicts == {"unclear"} else ""


def _verdict(change: Change) -> str:
    return "fixed" if change.is_mended else change.speedup.verdict


def _tally(changes: list[Change], noun: str, than: str) -> str:
    """Word one variant's verdicts, such as "1.31x faster on 5 of 6 sizes, same on 1"."""
    counts = Counter(map(_verdict, changes))
    parts: list[str] = []
    for verdict in filter(counts.get, ("faster", "slower", "mixed", "failed", "fixed", "same", "unclear")):
        words = verdict
        if verdict in ("faster", "slower"):
            ratio = geometric_mean(each.speedup.speedup for each in changes if _verdict(each) == verdict)
            words, than = f"{max(ratio, 1 / ratio):.2f}x {verdict}{than}", ""
        elif verdict == "same" and than and not parts:
            words, than = "the same speed" + than.replace("than", "as", 1), ""
        if len(changes) > 1:
            words += f" on {counts[verdict]:,}" + ("" if parts else f" of {counted(len(changes), noun)}")
        parts.append(words)
    return ", ".join(parts)


def _differences(variant: str, changes: list[Change], axes: Sequence[str]) -> list[str]:
    """List what has changed in all states, and then the rest for the last state that has most of it."""
    everywhere = [
        text for text in changes[0].differences if all(text in each.differences for each in changes)
    ]
    lines = [f"{variant}: {', '.join(everywhere)}"] if everywhere else []
    others = [each for each in changes if len(each.differences) > len(everywhere)]
    if others:
        example = max(
            reversed(others), key=lambda each: (each.check != each.row["check"], len(each.differences))
        )
        rest = ", ".join(text for text in example.differences if text not in everywhere)
        state = state_label({name: example.row[name] for name in axes}) or example.row["device"]
        more = f" (and changes in {counted(len(others) - 1, 'more state')})" if others[1:] else ""
        lines.append(f"{variant} at {state}: {rest}{more}")
    return lines


def _reasons(changes: list[Change]) -> list[str]:
    """Emulated rows get no verdict anyway."""
    variants: dict[tuple[str, str], list[str]] = defaultdict(list)
    for change in (each for each in changes if each.row["backend"] != "cpu"):
        if change.why_stored:
            variants["compared with stored times", change.why_stored].append(change.row["variant"])
        if change.why_withheld:
            variants["no verdict", change.why_withheld].append(change.row["variant"])
    return [
        f"{', '.join(dict.fromkeys(names))}: {what} on {counted(len(names), 'row')}, since {why}"
        for (what, why), names in variants.items()
    ]
