"""Find the brace that has no partner. Counting finds only the last, so this goes by the indentation."""

import re
from typing import NamedTuple

_HEAD = re.compile(r"\s*(for|if|else|while|do|switch)\b.*[^;{}\s]\s*$|.*\)\s*$")


class Slip(NamedTuple):
    offset: int
    text: str


class _Line(NamedTuple):
    start: int
    text: str

    @property
    def indent(self) -> int:
        text = self.text.expandtabs(4)
        return len(text) - len(text.lstrip())


def unmatched_brace(code: str) -> Slip | None:
    """Say where braces go wrong if their counts differ. `code` has no comments, literals or directives."""
    surplus = code.count("}") - code.count("{")
    if not surplus:
        return None
    lines = [_Line(match.start(), match[0]) for match in re.finditer(r"(?m)^.*\S.*", code)]
    # For each open brace: its offset, and the line on which its statement starts.
    opened: list[tuple[int, _Line]] = []
    statement, parentheses = lines[0], 0
    for number, line in enumerate(lines):
        statement = statement if parentheses > 0 else line
        parentheses += line.text.count("(") - line.text.count(")")
        if surplus < 0 and opened and line is statement and _leaves(line, opened[-1][1]):
            return Slip(opened[-1][0], "this { is never closed.")
        for brace in re.finditer("[{}]", line.text):
            offset, is_first = line.start + brace.start(), not line.text[: brace.start()].strip()
            if brace[0] == "{":
                opened.append((offset, statement))
            elif surplus > 0 and (not opened or _is_too_early(line, is_first, opened[-1][1])):
                return _missing_opening(lines[:number], line) or Slip(offset, "this } has no { to close.")
            elif opened:
                opened.pop()
    return Slip(opened[-1][0], "this { is never closed.") if opened else None


def _leaves(line: _Line, opener: _Line) -> bool:
    """Tell whether a line stands too far left to be in the block. A namespace's need not be indented."""
    if line.text.lstrip().startswith("}"):
        return line.indent < opener.indent
    is_flat = re.search(r"\b(namespace|extern|switch|class|struct)\b", opener.text)
    return line.indent <= opener.indent and not is_flat


def _is_too_early(line: _Line, is_first: bool, opener: _Line) -> bool:
    """Tell whether a brace stands too far right to close the block that it does."""
    return line.indent > opener.indent and (is_first or line.text.count("}") > line.text.count("{"))


def _missing_opening(before: list[_Line], closing: _Line) -> Slip | None:
    above = next((line for line in reversed(before) if line.indent <= closing.indent), None)
    if (
        above
        and above.indent == closing.indent
        and _HEAD.match(above.text)
        and closing.text.strip()[0] == "}"
    ):
        return Slip(above.start, "a { is missing here, so a later } has none to close.")
    return None
