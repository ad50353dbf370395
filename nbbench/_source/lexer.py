"""Just enough of C++'s lexical structure to find where declarations begin and end."""

import re
from collections.abc import Iterable
from typing import NamedTuple

# In Shift-JIS and Big5, a character may end in a backslash's byte. Read in another encoding, it must
# not continue a // comment, so only a backslash after an ASCII character does.
_COMMENT_OR_LITERAL = re.compile(
    r"""(?P<comment>//(?:(?<=[\x00-\x7f])\\\n|[^\n])*|/\*.*?\*/)|(?P<unclosed>/\*.*)"""
    r"""|R"(?P<fence>[^\s()\\]{0,16})\(.*?(?:\)(?P=fence)"|\Z)"""
    r"""|(?<!\\)"(?:\\.|[^"\\\n])*"|(?:(?<![0-9a-fA-F])|(?<=case))'(?:\\.|[^'\\\n]){1,10}'""",
    re.DOTALL,
)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w*)((?:\\[ \t]*\n|[^\n])*)", re.MULTILINE)
_TOKEN = re.compile(r"\w+|::|->|<<|<=|==|\S")
WORD = re.compile(r"\b[A-Za-z_]\w*")

Span = tuple[int, int]
Edit = tuple[Span, str]


class Token(NamedTuple):
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Directive(NamedTuple):
    keyword: str
    rest: str
    span: Span


def blank(text: str) -> str:
    """Replace everything but line ends with spaces, so that offsets and line numbers hold."""
    return "\n".join(" " * len(line) for line in text.split("\n"))


def blank_spans(text: str, spans: Iterable[Span]) -> str:
    """Blank parts of `text`, which may overlap."""
    pieces, position = [], 0
    for start, end in sorted(spans):
        if end > position:
            start = max(start, position)
            pieces += [text[position:start], blank(text[start:end])]
            position = end
    return "".join(pieces) + text[position:]


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Replace parts of `text`, which must not overlap."""
    pieces, position = [], 0
    for (start, end), replacement in sorted(edits):
        pieces += [text[position:start], replacement]
        position = end
    return "".join(pieces) + text[position:]


def without_comments(text: str) -> str:

    def replacement(match: re.Match[str]) -> str:
        if not match["comment"]:
            return match[0]
        # A directive goes on past a comment of several lines.
        goes_on = "\n" in match[0] and _is_in_directive(text, match.start())
        return blank(match[0]).replace("\n", "\\\n" if goes_on else "\n")

    return _COMMENT_OR_LITERAL.sub(replacement, text)


def unclosed_comment(code: str) -> int | None:
    """Return the offset of a ``/*`` that has no end."""
    return next((match.start() for match in _COMMENT_OR_LITERAL.finditer(code) if match["unclosed"]), None)


def _is_in_directive(text: str, offset: int) -> bool:
    start = text.rfind("\n", 0, offset)
    while start > 0 and text[start - 1] == "\\":
        start = text.rfind("\n", 0, start)
    return text[start + 1 : offset].lstrip().startswith("#")


def without_literals(code: str) -> str:
    """Blank the inside of string and character literals, in code that has no comments."""
    return _COMMENT_OR_LITERAL.sub(lambda match: _emptied(match[0]), code)


def _emptied(literal: str) -> str:
    # One that is never closed may end in a line end, which must stay.
    return '"' + blank(literal[1:-1]) + ("\n" if literal.endswith("\n") else '"')


def directives(code: str) -> list[Directive]:
    """List the preprocessor lines of code that has no comments."""
    return [
        Directive(match[1], code[match.start(2) : match.end()].strip(), match.span())
        for match in _DIRECTIVE.finditer(without_literals(code))
    ]


def tokens(text: str) -> list[Token]:
    """Split text that has no comments, literals or directives."""
    return [Token(match[0], match.start()) for match in _TOKEN.finditer(text) if match[0] != "\\"]
