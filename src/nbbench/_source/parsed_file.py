"""One file, split into directives and declarations."""

import re
from dataclasses import dataclass

from nbbench._source import lexer
from nbbench._source.conditionals import branches
from nbbench._source.declarations import split
from nbbench._source.program import SourceFile, place


@dataclass(frozen=True)
class Macro:
    """A ``#define``."""

    name: str
    body: str
    takes_arguments: bool


class ParsedFile:
    """A source file's structure. `code` is its text without comments and ``#if 0`` blocks."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        code = lexer.without_comments(file.text)
        dead = [branch.span for branch in branches(lexer.directives(code)) if branch.is_dead]
        self.code = lexer.blank_spans(code, dead)
        self.directives = lexer.directives(self.code)
        self.branches = branches(self.directives)
        self.declarations = list(split(lexer.tokens(self._balanced_code())))
        self.macros = [
            Macro(match[1], match[3], bool(match[2]))
            for directive in self.directives
            if directive.keyword == "define"
            and (match := re.match(r"(\w+)(\([^)]*\))?\s*(.*)", directive.rest, re.DOTALL))
        ]

    def place(self, offset: int) -> str:
        """Name the line that holds `offset`."""
        return place(self.file.name, self.file.first_line + self.code.count("\n", 0, offset))

    def is_conditional(self, offset: int) -> bool:
        """Tell whether `offset` lies under an ``#if``."""
        return any(branch.span[0] <= offset <= branch.span[1] for branch in self.branches)

    def _balanced_code(self) -> str:
        bare = lexer.blank_spans(lexer.without_literals(self.code), [each.span for each in self.directives])
        # Where each branch opens the same block, only the first one's brace may count.
        return lexer.blank_spans(
            bare,
            [
                branch.span
                for branch in self.branches
                if branch.is_alternative and bare.count("{", *branch.span) != bare.count("}", *branch.span)
            ],
        )
