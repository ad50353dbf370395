"""Split a file into declarations by matching brackets.

A full parser loses its way in the macros and half-known types of pasted programs. Bracket
matching does not, and leaves syntax errors in place for the compiler to report.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from nbbench._source.lexer import WORD, Span, Token

# Words whose parentheses are not a parameter list.
_ATTRIBUTES = frozenset(
    {"__attribute__", "__launch_bounds__", "__cluster_dims__", "__maxnreg__", "__block_size__"}
    | {"__align__", "alignas", "__declspec", "decltype"}
)
_TYPE_KEYWORDS = frozenset({"struct", "class", "union", "enum"})
_NOT_NAMES = _TYPE_KEYWORDS | {"const", "final", "public", "typedef", "unsigned", "int", "float", "void"}
_MAX_NESTING = 50


@dataclass(frozen=True, eq=False)
class Declaration:
    """One declaration or definition, in a namespace or a class."""

    tokens: list[Token]
    namespaces: tuple[str, ...] = ()

    @property
    def span(self) -> Span:
        """Where it stands."""
        return self.tokens[0].start, self.tokens[-1].end

    @cached_property
    def words(self) -> frozenset[str]:
        """Every identifier in it."""
        return frozenset(token.text for token in self.tokens if WORD.fullmatch(token.text))

    @cached_property
    def template_end(self) -> int:
        """The index of the first token after any ``template <...>``."""
        return _after_template_heads(self.tokens, 0)

    @cached_property
    def outer(self) -> list[int]:
        """The indices of the tokens outside all brackets, opening brackets included."""
        return list(_outer_indices(self.tokens, self.template_end))

    @cached_property
    def outer_words(self) -> frozenset[str]:
        """The tokens outside all brackets: keywords, qualifiers, the type and the name."""
        return frozenset(self.tokens[index].text for index in self.outer)

    @cached_property
    def parameters_start(self) -> int | None:
        """The index of a function's opening parenthesis."""
        if self.outer_words & {"typedef", "using"}:
            return None
        found = None
        for index in self.outer:
            text, before = self.tokens[index].text, self.tokens[index - 1].text
            if text in ("{", ":") or (text == "=" and "operator" not in self.outer_words):
                break
            if text == "(" and index and before not in _ATTRIBUTES:
                # A macro call such as BOUNDS(256) may come first, and attributes may follow.
                found = index if found is None or self.tokens[found - 1].text.isupper() else found
        return found

    @property
    def is_function(self) -> bool:
        """Whether it declares a function, or calls a macro."""
        return self.parameters_start is not None

    @property
    def is_type(self) -> bool:
        """Whether it declares a type or an alias."""
        keywords = _TYPE_KEYWORDS | {"typedef", "using", "namespace"}
        return not self.is_function and bool(self.outer_words & keywords)

    @property
    def body_start(self) -> int | None:
        """The index of the opening brace."""
        return next((index for index in self.outer if self.tokens[index].text == "{"), None)

    @cached_property
    def names(self) -> frozenset[str]:
        """The names that it declares."""
        texts = [token.text for token in self.tokens]
        if self.parameters_start is not None:
            return frozenset({"operator" if "operator" in self.outer_words else self.function_name})
        if "enum" in self.outer_words or ("typedef" in texts and "(" in self.outer_words):
            return self.words - _NOT_NAMES
        names, in_value = set(), False
        for index in self.outer:
            follower = texts[index + 1] if index + 1 < len(texts) else ";"
            in_value = texts[index] == "=" or (in_value and texts[index] != ",")
            ends_name = follower in "=;,[{:" or (follower in ("<", "final") and self.is_type)
            if ends_name and not in_value:
                names.add(texts[index])
        return frozenset(names & self.words) - _NOT_NAMES

    @property
    def function_name(self) -> str:
        """A function's name, without scope or template arguments."""
        index, depth = (self.parameters_start or 1) - 1, 0
        while index and (depth or self.tokens[index].text == ">"):
            depth += {">": 1, "<": -1}.get(self.tokens[index].text, 0)
            index -= 1
        return self.tokens[index].text

    def members(self) -> list["Declaration"]:
        """Split the body of a class."""
        if not self.is_type or "enum" in self.outer_words or self.body_start is None:
            return []
        body = self.tokens[self.body_start + 1 : closing(self.tokens, self.body_start)]
        return list(split(body, self.namespaces))


def split(tokens: list[Token], namespaces: tuple[str, ...] = ()) -> Iterator[Declaration]:
    """Yield the declarations in `tokens`, looking inside namespaces and ``extern "C"`` blocks."""
    start = 0
    while start < len(tokens):
        if tokens[start].text in ("public", "private", "protected"):
            start += 2
        elif (opening := _scope_opening(tokens, start)) and len(namespaces) < _MAX_NESTING:
            end = closing(tokens, opening)
            words = [token.text for token in tokens[start:opening] if WORD.fullmatch(token.text)]
            names = [word for word in words if word not in ("inline", "namespace", "extern")]
            yield from split(tokens[opening + 1 : end], (*namespaces, *(names or [""])))
            start = end + 1
        else:
            end = _declaration_end(tokens, start)
            yield Declaration(tokens[start:end], namespaces)
            start = end


def closing(tokens: list[Token], opening: int) -> int:
    """Return the index of the bracket that closes the one at `opening`, or the last index."""
    opener = tokens[opening].text
    closer, depth = ")]}"["([{".index(opener)], 0
    for index in range(opening, len(tokens)):
        text = tokens[index].text
        depth += (text == opener) - (text == closer)
        if depth == 0:
            return index
    return len(tokens) - 1


def _outer_indices(tokens: list[Token], index: int) -> Iterator[int]:
    while index < len(tokens):
        yield index
        is_opener = tokens[index].text in ("(", "[", "{")
        index = max(closing(tokens, index), index) + 1 if is_opener else index + 1


def _after_template_heads(tokens: list[Token], start: int) -> int:
    while [token.text for token in tokens[start : start + 2]] == ["template", "<"]:
        depth = 0
        for index in _outer_indices(tokens, start + 1):
            depth += {"<": 1, ">": -1}.get(tokens[index].text, 0)
            if depth == 0 or tokens[index].text == ";":
                break
        if depth:
            break
        start = index + 1
    return start


def _scope_opening(tokens: list[Token], start: int) -> int | None:
    head = [token.text for token in tokens[start : start + 16]]
    if head[:4] == ["extern", '"', '"', "{"]:
        return start + 3
    if "namespace" in head[:2] and head[0] in ("namespace", "inline"):
        name = list(itertools.takewhile(lambda text: text not in "{;=", head))
        if head[len(name) :][:1] == ["{"]:
            return start + len(name)
    return None


def _declaration_end(tokens: list[Token], start: int) -> int:
    for index in _outer_indices(tokens, start):
        if tokens[index].text == ";":
            return index + 1
        if tokens[index].text == "{":
            end = closing(tokens, index) + 1
            in_initialisers = end < len(tokens) and tokens[end].text in (",", "{")
            if not in_initialisers and Declaration(tokens[start : index + 1]).is_function:
                return end
    return len(tokens)
