"""One file, split into directives and declarations."""

from collections.abc import Iterator

from nbbench._model.errors import CompileError
from nbbench._model.program import SourceFile, place
from nbbench._model.text import shorten
from nbbench._source import lexer
from nbbench._source.braces import unmatched_brace
from nbbench._source.conditionals import branches
from nbbench._source.declarations import Declaration, split
from nbbench._source.lexer import Edit
from nbbench._source.macros import MacroTable

# A macro may lead to itself.
_MOST_NESTED_MACROS = 8
_MOST_GROWTH = 1 << 20


def live_code(file: SourceFile) -> str:
    """Return a file's text without comments and ``#if 0`` blocks, line for line."""
    code = lexer.without_comments(file.text)
    if (opening := lexer.unclosed_comment(code)) is not None:
        line = file.first_line + code.count("\n", 0, opening)
        raise CompileError(f"{place(file.name, line)}: error: this comment is never closed.")
    return lexer.blank_spans(code, [each.span for each in branches(lexer.directives(code)) if each.is_dead])


class ParsedFile:
    """The structure of a file's `live_code`, with macros that make kernels or namespaces written out."""

    def __init__(self, file: SourceFile, code: str, macros: MacroTable) -> None:
        self.file = file
        self._parse(code, macros)
        for _ in range(_MOST_NESTED_MACROS):
            expansions = list(self._expansions(macros))
            if (
                not expansions
                or len(expanded := lexer.edited(self.code, expansions)) > len(code) + _MOST_GROWTH
            ):
                break
            self._parse(expanded, macros)

    def place(self, offset: int) -> str:
        return place(self.file.name, self.file.first_line + self.code.count("\n", 0, offset))

    def quoted(self, offset: int, message: str) -> str:
        """Return a message on the line that holds `offset`, above that line's text."""
        line = self.file.text.split("\n")[self.code.count("\n", 0, offset)]
        return f"{self.place(offset)}: {message}\n    {shorten(line.strip(), 200)}"

    def unmatched_brace(self) -> str:
        """Quote the line on which its braces go wrong, if they do."""
        slip = unmatched_brace(self._balanced_code())
        return self.quoted(*slip) if slip else ""

    def is_conditional(self, offset: int) -> bool:
        """Tell whether `offset` lies under an ``#if``."""
        return any(branch.span[0] <= offset <= branch.span[1] for branch in self._branches)

    def text_of(self, first: lexer.Token, last: lexer.Token) -> str:
        """Return the code from one token to another, without the directives between them."""
        text = self.code[first.start : last.end]
        return lexer.blank_spans(text, [each.span for each in lexer.directives(text)])

    def _parse(self, code: str, macros: MacroTable) -> None:
        self.code = code
        self.directives = lexer.directives(code)
        self._branches = branches(self.directives)
        self.declarations: list[Declaration] = list(
            split(lexer.tokens(self._balanced_code()), statement_macros=macros.statements)
        )

    def _expansions(self, macros: MacroTable) -> Iterator[Edit]:
        for declaration in self.declarations:
            for index in declaration.outer:
                if not (macro := macros.only_definition(declaration.tokens[index].text)):
                    continue
                call = declaration.call_at(index, has_arguments=macro.parameters is not None)
                is_wanted = macro.name in macros.scopes or call.words & macros.kernel_makers
                if is_wanted and call.unclosed_bracket is None:
                    arguments = [" ".join(self.text_of(*ends).split()) for ends in call.arguments()]
                    if text := macro.expand(arguments):
                        yield call.span, text + "\n" * self.code.count("\n", *call.span)

    def _balanced_code(self) -> str:
        bare = lexer.blank_spans(lexer.without_literals(self.code), [each.span for each in self.directives])

        def is_lopsided(span: lexer.Span) -> bool:
            return any(
                bare.count(opener, *span) != bare.count(closer, *span) for opener, closer in ("{}", "()")
            )

        # Where each branch opens the same bracket, only the first one's may count.
        return lexer.blank_spans(
            bare, [each.span for each in self._branches if each.is_alternative and is_lopsided(each.span)]
        )
