"""Long names, shortened so that they can still be told apart."""

import re
from collections import Counter
from collections.abc import Iterable

_PIECE = re.compile(r"[\W_]{0,2}(?:[A-Z]?[a-z]{1,12}\d{0,4}|[A-Z]{1,12}\d{0,4}|\d{1,8})|.", re.DOTALL)


def short_labels(names: Iterable[str], limit: int) -> list[str]:
    """Cut each name to `limit` characters. It stays longer only if less would read like another."""
    names = list(names)
    if all(len(name) <= limit for name in names):
        return names
    pieces = {name: tuple(_PIECE.findall(name)) for name in names}
    starts = Counter(own[:length] for own in pieces.values() for length in range(len(own) + 1))
    uses = Counter(piece for own in pieces.values() for piece in set(own))

    def label(name: str) -> str:
        own = pieces[name]
        # The pieces at which it parts from another name.
        kept = {place for place in range(len(own)) if starts[own[: place + 1]] < starts[own[:place]]}
        for place in sorted(range(len(own)), key=lambda place: (uses[own[place]] == len(pieces), place)):
            if len(_joined(own, kept | {place})) <= limit:
                kept.add(place)
            elif uses[own[place]] == len(pieces):
                break
        return _joined(own, kept)

    labels = {name: name if len(name) <= limit else label(name) for name in pieces}
    return [labels[name] for name in names]


def _joined(pieces: tuple[str, ...], kept: set[int]) -> str:
    text = ""
    for place, piece in enumerate(pieces):
        if place in kept:
            text += piece
        elif place == 0 or place - 1 in kept:
            text += "…"
    return text
