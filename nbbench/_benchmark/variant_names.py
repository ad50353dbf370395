"""A state that ends in its set-up declares no variants, but its rows need names."""


class VariantNames:
    """The variants that every state so far has had. Others depend on the state, and would be phantoms."""

    def __init__(self, evident: list[str], baseline: str | None) -> None:
        self.names = evident
        self.baseline = baseline or next(iter(evident), "")
        self._is_evident = bool(evident)
        self._states_seen = 0

    @property
    def are_known(self) -> bool:
        """Whether the source shows them, or else two states have had the chance to disagree."""
        return self._is_evident or self._states_seen > 1

    def learn(self, names: list[str], baseline: str) -> None:
        if self._states_seen:
            self.names = [name for name in self.names if name in names]
            if baseline != self.baseline:
                self.baseline = ""
        else:
            self.names, self.baseline = names, baseline
        self._states_seen += 1
