"""What nbbench has to say beside a figure or a check."""

from collections.abc import Iterable
from typing import NamedTuple


class Note(NamedTuple):
    """Code and tests go by the `kind`, such as ``"throttled"``. The `text` is only for people."""

    kind: str
    text: str


def text_of(notes: Iterable[Note]) -> str:
    return " ".join(note.text for note in notes)
