"""The little of the preprocessor that is needed to see where declarations and kernels are."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from nbbench._source.lexer import WORD, Directive, directives, without_comments

_DEFINITION = re.compile(r"(\w+)(?:\(([^)]*)\))?\s*(.*)", re.DOTALL)
_KERNEL_HEAD = re.compile(r"\b__global__\b.*\bvoid\b\s*\w|\bvoid\b.*\b__global__\b\s*\w", re.DOTALL)


@dataclass(frozen=True)
class Macro:
    """A ``#define``. `parameters` is None if it takes no parentheses."""

    name: str
    parameters: tuple[str, ...] | None
    body: str

    def expand(self, arguments: list[str]) -> str | None:
        """Return the text of a call, or None if that takes more than substituting and pasting."""
        names = self.parameters or ()
        if names[-1:] == ("...",):
            names = (*names[:-1], "__VA_ARGS__")
            arguments = [*arguments[: len(names) - 1], ", ".join(arguments[len(names) - 1 :])]
        if len(names) != len(arguments) or "#" in self.body.replace("##", ""):
            return None
        values = dict(zip(names, arguments, strict=True))
        return re.sub(r"\s*##\s*", "", WORD.sub(lambda word: values.get(word[0], word[0]), self.body))


def defined_by(lines: Iterable[Directive]) -> Iterator[Macro]:
    for directive in lines:
        text = re.sub(r"\\[ \t]*\n", " ", directive.rest)
        if directive.keyword == "define" and (match := _DEFINITION.match(text)):
            parameters = None if match[2] is None else tuple(re.findall(r"\w+|\.\.\.", match[2]))
            yield Macro(match[1], parameters, match[3].strip())


class MacroTable:
    """Every definition in every file, whichever ``#if`` it stands under."""

    def __init__(self, macros: Iterable[Macro]) -> None:
        self.all = list(macros)
        self._by_name: dict[str, set[Macro]] = defaultdict(set)
        self._words: dict[str, set[str]] = defaultdict(set)
        self._users: dict[str, set[str]] = defaultdict(set)
        for macro in self.all:
            self._by_name[macro.name].add(macro)
            words = {*WORD.findall(macro.body), *re.findall("##", macro.body)} - {*(macro.parameters or ())}
            self._words[macro.name] |= words
            for word in words:
                self._users[word].add(macro.name)
        # A call of one of these needs no semicolon.
        self.statements = {macro.name for macro in self.all if macro.body.endswith((";", "}", "{"))}
        self.scopes = {macro.name for macro in self.all if macro.body.count("{") != macro.body.count("}")}
        # These start a kernel's declaration, or lead to one that does.
        self.kernel_makers = self.spellings_of(
            each.name for each in self.all if _KERNEL_HEAD.search(each.body)
        )

    def words_in(self, name: str) -> set[str]:
        """Return the words that a macro's body uses, with "##" if it pastes tokens."""
        return self._words.get(name, set())

    def spellings_of(self, words: Iterable[str]) -> set[str]:
        """Return `words` and the macros that lead to one of them."""
        found = set(words)
        pending = list(found)
        while pending:
            more = self._users.get(pending.pop(), set()) - found
            found |= more
            pending += more
        return found

    def only_definition(self, name: str) -> Macro | None:
        """Return the macro `name`, unless it has several definitions."""
        macro, *others = self._by_name.get(name) or [None]
        return None if others else macro


def macros_that_shape(texts: Iterable[str], names: Collection[str]) -> set[str]:
    """Return those of `names` whose value may choose a branch or a header, or become part of a word."""
    lines = [each for text in texts for each in directives(without_comments(text))]
    table = MacroTable(defined_by(lines))
    deciding = [each.rest for each in lines if each.keyword in ("if", "elif", "include")]
    if any("##" in macro.body for macro in table.all):
        return set(names)
    words = set(WORD.findall(" ".join(deciding)))
    return {name for name in names if table.spellings_of([name]) & words}
