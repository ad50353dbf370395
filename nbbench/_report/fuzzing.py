"""The `Fuzzing` that users hold, and its words."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import pandas as pd

from nbbench._model.axes import stored, stored_values
from nbbench._model.fuzzing import Findings, Outcome
from nbbench._model.options import USUAL
from nbbench._model.text import counted, shorten
from nbbench._report import markup
from nbbench._report.rows import state_label
from nbbench._report.summary.document import Heading, Items, Paragraph, Part, to_html, to_text
from nbbench._report.units import duration
from nbbench._results.frame import free_names

_VERBS = {"result": "is wrong", "crash": "fails", "access": "makes a bad access"}
_VALUES = {"spikes": "values with a spike at each row's end", "ties": "values with ties"}
_LONGEST_REASON = 200
_MOST_REASONS = 3


class Fuzzing:
    """What a benchmark's variants did on other sizes and values. It displays itself.

    `Benchmark.fuzz` makes one.
    """

    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    @property
    def failures(self) -> pd.DataFrame:
        """The smallest failing case of each kind, for each variant. The columns are those of `df`."""
        return self._frame(self._findings.failures)

    @property
    def df(self) -> pd.DataFrame:
        """A row for each variant in each case. ``check`` is ``skipped`` where the case says nothing."""
        return self._frame(self._findings.outcomes)

    def __repr__(self) -> str:
        return to_text(parts_of(self._findings)).strip()

    def _repr_html_(self) -> str:
        return markup.block(to_html(parts_of(self._findings)), styled=True)

    def _frame(self, outcomes: Sequence[Outcome]) -> pd.DataFrame:
        axes = self._findings.space.names
        renamed = free_names(axes, ["inputs"])
        rows = [
            (
                each.variant,
                *stored_values(each.case.state).values(),
                each.case.inputs,
                each.check,
                each.message,
            )
            for each in outcomes
        ]
        names = ["variant", *(renamed.get(name, name) for name in axes), "inputs", "check", "message"]
        return pd.DataFrame(rows, columns=names)


def parts_of(findings: Findings) -> list[Part]:
    parts: list[Part] = [Heading(f"Fuzzing {findings.benchmark}", 3)]
    for variant in dict.fromkeys(each.variant for each in findings.failures):
        parts += _of_variant(findings, [each for each in findings.failures if each.variant == variant])
    return [*parts, _verdict(findings), Items([*_what_was_tried(findings), *findings.notes])]


def _of_variant(findings: Findings, failures: list[Outcome]) -> Iterator[Part]:
    """One bug tends to show on several kinds of values, so only the first of those is told in full."""
    unusual = [each for each in failures if each.case.inputs != USUAL]
    limit = findings.limits.get(failures[0].variant)
    for failure in [each for each in failures if each not in unusual] + unusual[:1]:
        is_usual, state = failure.case.inputs == USUAL, state_label(failure.case.state)
        words = [failure.variant, _verb(failure), state and f"at {state}"]
        words += [] if is_usual else [f"on {_values(failure)}"]
        yield Paragraph(f"{' '.join(filter(None, words))}. {failure.message}", "bad")
        advice = [
            f"To repeat it, run the cell with: {options}" if (options := _options(findings, failure)) else ""
        ]
        if not is_usual:
            others = ", and on ".join(dict.fromkeys(map(_values, unusual[1:])))
            advice += [others and f"It also fails on {others}."]
            advice += ["If such values are not meant, rule them out with an assert in the Python part."]
        elif limit and not failure.seen_by:
            advice.insert(0, f"It passed whenever {limit.words}.")
            advice += [f'If that limit is meant, add: --where "{limit.test}"']
            limit = None
        yield Items(list(filter(None, advice)))


def _verb(failure: Outcome) -> str:
    return "differs" if failure.check == "differs" else _VERBS[failure.failure or "result"]


def _values(failure: Outcome) -> str:
    return _VALUES.get(failure.case.inputs, f"{failure.case.inputs} values")


def _options(findings: Findings, failure: Outcome) -> str:
    words = []
    for axis in findings.space.axes:
        if list(axis.values) != [value := failure.case.state[axis.name]]:
            text = str(stored(value))
            is_plain = not isinstance(value, str) or re.fullmatch(r"[A-Za-z_]\w*", text)
            words.append(f"{'-D' if axis.is_macro else '-a'} {axis.name}={text if is_plain else repr(text)}")
    if failure.case.inputs != USUAL:
        words.append(f"--inputs {failure.case.inputs}")
    if failure.seen_by == "trace":
        words.append("--backend cpu")
    # No plain run shows what only the sanitizer has seen.
    return "" if failure.seen_by == "sanitizer" else " ".join(words)


def _verdict(findings: Findings) -> Paragraph:
    effort = f"{counted(findings.cases, 'case')} in {duration(findings.seconds)}"
    stopped = ", until it was stopped" if findings.was_stopped else ""
    if findings.failures:
        return Paragraph(f"It tried {effort}{stopped}.", "muted")
    if not any(each.check in ("passed", "matches") for each in findings.outcomes):
        return Paragraph(
            f"No crash in {effort}{stopped}, but no result was checked. That needs an expect.", "warn"
        )
    return Paragraph(f"No failure in {effort}{stopped}.", "good")


def _what_was_tried(findings: Findings) -> Iterator[str]:
    run = [each for each in findings.outcomes if not each.seen_by]
    telling = [each.case for each in run if each.check != "skipped"]
    if findings.sizes and telling:
        values = {name: [case.state[name] for case in telling] for name in findings.sizes}
        yield (
            "Sizes: "
            + ", ".join(f"{name} from {min(own):,} to {max(own):,}" for name, own in values.items())
            + "."
        )
    elif telling:
        yield "No axis is a size that could be varied. Make yours one, as with -a n=4096."
    if len(inputs := list(dict.fromkeys(case.inputs for case in telling))) > 1:
        yield f"Values: {', '.join(inputs)}."
    elif telling:
        yield "Only the usual values. Others come from rand, randn and randint, where they could tell."
    for tool, name in ("trace", "the emulator's trace"), ("sanitizer", "Compute Sanitizer"):
        seen = [each for each in findings.outcomes if each.seen_by == tool]
        if count := len({each.case.key for each in seen if each.check != "skipped"}):
            yield f"Accesses: {counted(count, 'small case')} by {name}."
        elif seen:
            yield shorten(seen[0].message, _LONGEST_REASON)
    if skipped := [each for each in run if each.check == "skipped"]:
        for cases, reason in _reasons(skipped)[:_MOST_REASONS]:
            yield f"{counted(cases, 'case')} said nothing: {reason}"


def _reasons(skipped: Sequence[Outcome]) -> list[tuple[int, str]]:
    """Count the cases for each, most first. Messages that differ only in their numbers give one reason."""
    alike = defaultdict(list)
    for each in skipped:
        alike[re.sub(r"[\d,]+", "", each.message)].append(each)
    counts = [(len({each.case.key for each in own}), own[0].message) for own in alike.values()]
    return [(count, shorten(" ".join(text.split()), _LONGEST_REASON)) for count, text in sorted(counts)[::-1]]
