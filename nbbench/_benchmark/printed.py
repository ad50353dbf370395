"""What the set-up and each variant printed, in each state."""

from collections.abc import Collection, Mapping, Sequence

from nbbench._model.axes import StateKey, Values, state_key

_MOST_KEPT = 16 << 20
_MOST_JOINED = 1 << 20
_LEFT_OUT = "[Left out, since earlier states printed too much.]"


class Printed:
    """One sweep at a time adds to it, while any thread may read it."""

    def __init__(self) -> None:
        self._by_state: dict[StateKey, tuple[Values, Mapping[str, str]]] = {}
        self._length = 0

    def add(self, state: Values, by_variant: Mapping[str, str]) -> None:
        """Keep a state's output in place of any earlier one. The set-up's stands under ""."""
        _, earlier = self._by_state.pop(state_key(state), (state, {}))
        self._length -= sum(map(len, earlier.values()))
        if self._length > _MOST_KEPT:
            by_variant = dict.fromkeys(by_variant, _LEFT_OUT)
        if by_variant:
            self._by_state[state_key(state)] = state, by_variant
            self._length += sum(map(len, by_variant.values()))

    def of(self, state: Values) -> Mapping[str, str]:
        return self._by_state.get(state_key(state), (state, {}))[1]

    def text(self, states: Sequence[Values] | None = None, hidden: Collection[str] = ()) -> str:
        """Join the output of `states`, or of all, under titles that name the state and the variant."""
        if states is None:
            states = [state for state, _ in self._by_state.copy().values()]
        parts: list[str] = []
        length = 0
        for state in states:
            if length > _MOST_JOINED:
                return "".join([*parts, "[Later states' output is left out.]\n"])
            for variant, text in self.of(state).items():
                if variant not in hidden:
                    parts.append(_title(state, variant) + text.removesuffix("\n") + "\n")
                    length += len(parts[-1])
        return "".join(parts)


def _title(state: Values, variant: str) -> str:
    values = ", ".join(f"{name}={value}" for name, value in state.items())
    title = " at ".join(filter(None, [variant, values]))
    return f"[{title}]\n" if title else ""
