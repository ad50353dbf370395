"""Without an ``expect``, judge the values of a tuning axis by each other, where their inputs are the same."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from nbbench._model.agreement import StateDigest, vote
from nbbench._model.judgement import Judgement

if TYPE_CHECKING:
    from nbbench._benchmark.measurements import Entry

_MOST_VALUES_NAMED = 3
# The number of an entry, and its digest.
_Member = tuple[int, StateDigest]


class Consensus:
    """Looks along each group of axes, with the others held still. `judgements` go by the entries' places."""

    def __init__(
        self,
        entries: Sequence["Entry"],
        groups: Sequence[Sequence[str]],
        tuning_axes: Collection[str],
        task_axes: Collection[str],
        searched: Sequence[str],
    ) -> None:
        self.judgements: dict[int, Judgement] = {}
        # The axes along which outputs differ without a majority.
        self.undecided: list[str] = []
        self._entries = entries
        if searched:  # Few of a search's states differ in only one axis.
            groups = [searched, *(group for group in groups if group[0] not in searched)]
        for axes in groups:
            # Where one value will be called the best, its scalar arguments are part of the configuration.
            for line in self._lines(axes, ignores_scalars=not any(name in task_axes for name in axes)):
                changes_launch = len({digest.launch_shapes for _, digest in line}) > 1
                if changes_launch or axes is searched or any(name in tuning_axes for name in axes):
                    for array in dict.fromkeys(name for _, digest in line for name in digest.outputs):
                        self._judge(line, axes, array)

    def _lines(self, axes: Sequence[str], ignores_scalars: bool) -> Iterator[list[_Member]]:
        lines: dict[tuple[Any, ...], list[_Member]] = defaultdict(list)
        for number, (row, state, result, *_) in enumerate(self._entries):
            if result.digest and result.status == "ok":
                others = tuple(value for name, value in state.items() if name not in axes)
                inputs = result.digest.input_arrays if ignores_scalars else result.digest.inputs
                lines[row["variant"], row["device"], inputs, others].append((number, result.digest))
        return (line for line in lines.values() if len(line) > 1)

    def _judge(self, line: list[_Member], axes: Sequence[str], array: str) -> None:
        outputs = {number: digest.outputs.get(array) for number, digest in line}
        written = {number: output for number, output in outputs.items() if output}
        # An array whose length follows the axis, such as one of partial sums, says nothing.
        if len({output.length for output in written.values()}) > 1:
            return
        result = vote(written)
        for number, whole in result.incomplete.items():
            self._mark(
                number, f"Part of {array} is unwritten or NaN, unlike with {self._label(whole, axes)}."
            )
        others = [*result.others, *(outputs.keys() - written.keys())]
        if others and len(result.winners) >= max(len(others), 2):
            label = self._label(result.winners, axes)
            for number in others:
                self._mark(number, f"{array} differs from what most values give on the same inputs: {label}.")
        elif others and (name := ", ".join(axes)) not in self.undecided:
            self.undecided.append(name)

    def _mark(self, number: int, message: str) -> None:
        self.judgements.setdefault(number, Judgement("differs", message))

    def _label(self, numbers: Sequence[int], axes: Sequence[str]) -> str:
        states = [self._entries[number].state for number in numbers]
        values = list(dict.fromkeys("/".join(str(state[name]) for name in axes) for state in states))
        if len(values) > _MOST_VALUES_NAMED:
            values[_MOST_VALUES_NAMED:] = ["…"]
        return f"{'/'.join(axes)} = {', '.join(values)}"
