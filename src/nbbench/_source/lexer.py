"""Just enough of C++'s lexical structure to find where declarations begin and end."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_COMMENT_OR_LITERAL = re.compile(
    r"""(?P<comment>//(?:\\\n|[^\n])*|/\*.*?\*/)"""
    r"""|R"(?P<fence>[^\s()\\]{0,16})\(.*?\)(?P=fence)\""""
    r"""|"(?:\\.|[^"\\\n])*"|(?<![0-9a-fA-F])'(?:\\.|[^'\\\n])+'""",
    re.DOTALL,
)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w*)((?:\\[ \t]*\n|[^\n])*)", re.MULTILINE)
_TOKEN = re.compile(r"\w+|::|\S")
WORD = re.compile(r"\b[A-Za-z_]\w*")

Span = tuple[int, int]


class Token(NamedTuple):
    """A word or a punctuation mark."""

    text: str
    start: int

    @property
    def end(self) -> int:
        """The offset after the token."""
        return self.start + len(self.text)


class Directive(NamedTuple):
    """A preprocessor line, such as ``#include <x>``."""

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


def without_comments(text: str) -> str:
    """Blank the comments."""

    def replacement(match: re.Match[str]) -> str:
        if not match["comment"]:
            return match[0]
        # A macro goes on past a comment of several lines, whose backslashes must therefore stay.
        return "\n".join(
            " " * (len(line) - 1) + "\\" if line.endswith("\\") else " " * len(line)
            for line in match[0].split("\n")
        )

    return _COMMENT_OR_LITERAL.sub(replacement, text)


def without_literals(code: str) -> str:
    """Blank the inside of string and character literals, in code that has no comments."""
    return _COMMENT_OR_LITERAL.sub(lambda match: f'"{blank(match[0][1:-1])}"', code)


def directives(code: str) -> list[Directive]:
    """List the preprocessor lines of code that has no comments."""
    return [
        Directive(match[1], code[match.start(2) : match.end()].strip(), match.span())
        for match in _DIRECTIVE.finditer(without_literals(code))
    ]


def tokens(text: str) -> list[Token]:
    """Split text that has no comments, literals or directives."""
    return [Token(match[0], match.start()) for match in _TOKEN.finditer(text) if match[0] != "\\"]
