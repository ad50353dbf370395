"""Split a file into declarations by matching brackets.

A full parser loses its way in the macros and half-known types of pasted programs. Bracket
matching does not, and leaves syntax errors in place for the compiler to report.
"""

import itertools
import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from nbbench._source.lexer import WORD, Span, Token

# Words whose parentheses are not a parameter list.
_ATTRIBUTES = frozenset(
    {"__attribute__", "__launch_bounds__", "__cluster_dims__", "__maxnreg__", "__block_size__"}
    | {"__align__", "alignas", "__declspec", "decltype", "requires", "_Pragma"}
)
_AFTER_PARAMETERS = frozenset(
    {"const", "volatile", "noexcept", "override", "final", "try", "throw", "requires"}
)
_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")
_TYPE_KEYWORDS = frozenset({"struct", "class", "union", "enum"})
_NOT_NAMES = _TYPE_KEYWORDS | {"const", "final", "public", "typedef", "unsigned", "int", "float", "void"}
_MAX_NESTING = 50


@dataclass(frozen=True, eq=False)
class Declaration:
    """One declaration or definition, in a namespace or a class."""

    tokens: list[Token]
    namespaces: tuple[str, ...] = ()
    is_in_extern_block: bool = False

    @property
    def span(self) -> Span:
        return self.tokens[0].start, self.tokens[-1].end

    @cached_property
    def words(self) -> frozenset[str]:
        """Every identifier in it."""
        return frozenset(token.text for token in self.tokens if WORD.fullmatch(token.text))

    @property
    def unevaluated_words(self) -> set[str]:
        """Those inside ``decltype`` or ``sizeof``, where a function needs no code on either side."""
        texts = [token.text for token in self.tokens] if self.words & {"decltype", "sizeof"} else []
        starts = (
            i for i in range(1, len(texts)) if texts[i] == "(" and texts[i - 1] in ("decltype", "sizeof")
        )
        return {word for start in starts for word in texts[start : closing(self.tokens, start)]}

    @cached_property
    def text(self) -> str:
        return " ".join(token.text for token in self.tokens)

    @cached_property
    def unclosed_bracket(self) -> Token | None:
        last = self.outer[-1] if self.outer else 0
        is_open = self.tokens[last].text in _OPENERS and _partner(self.tokens, last) is None
        return self.tokens[last] if is_open else None

    @property
    def is_broken(self) -> bool:
        """Whether it is cut short or a stray bracket. Blanking that would hide a syntax error."""
        is_finished = self.tokens[-1].text in (";", "}") or self.is_macro_call
        return not is_finished or self.tokens[0].text in _CLOSERS or self.unclosed_bracket is not None

    @property
    def is_macro_call(self) -> bool:
        """Whether it is no more than ``NAME`` or ``NAME(...)``, with or without a semicolon."""
        texts = [self.tokens[index].text for index in self.outer]
        is_call = texts[1:] in ([], [";"], ["("], ["(", ";"]) and self.unclosed_bracket is None
        return is_call and self.template_end == 0 and texts[0].isidentifier()

    @property
    def is_instantiation(self) -> bool:
        """Whether it is an explicit instantiation, which would only cost compile time."""
        return "template" in self.outer_words and self.body_start is None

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
        found, angles = None, 0
        for index in self.outer:
            text, before = self.tokens[index].text, self.tokens[index - 1].text
            if text == "operator":
                return next((i for i in self.outer if i > index and self.tokens[i].text == "("), None)
            angles = max(angles + {"<": 1, ">": -1}.get(text, 0), 0)
            if not angles and text in ("{", ":", "="):
                break
            if text == "(" and index and not angles and before not in _ATTRIBUTES:
                if self._is_variable_at(index):
                    return None
                if not self._is_followed_by_name(index):
                    return index
                # Either an attribute such as ALIGN(16), or parameters before a macro such as NOEXCEPT.
                found = found if before.isupper() else index
        return found

    @property
    def is_function(self) -> bool:
        """Whether it declares a function, or calls a macro."""
        return self.parameters_start is not None

    @property
    def is_type(self) -> bool:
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
        if "enum" in self.outer_words:
            return self.words - _NOT_NAMES
        names, in_value = set(re.findall(r"\( \* (?:const )?(\w+) [)\[]", self.text)[:1]), False
        for index in self.outer:
            follower = texts[index + 1] if index + 1 < len(texts) else ";"
            in_value = texts[index] == "=" or (in_value and texts[index] != ",")
            ends_name = follower in ("=", ";", ",", "[", "{", ":", "(", "__attribute__")
            ends_name = ends_name or (follower in ("<", "final") and self.is_type)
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

    @property
    def scoped_function_name(self) -> str:
        """A function's name as it is written, such as ``detail::scale``."""
        first = last = (self.parameters_start or 1) - 1
        while first >= 2 and self.tokens[first - 1].text == "::" and self.tokens[first - 2].text != "void":
            first -= 2
        return "".join(token.text for token in self.tokens[first : last + 1])

    def call_at(self, index: int, has_arguments: bool) -> "Declaration":
        """Return the use of a macro that starts at a token."""
        is_call = has_arguments and [each.text for each in self.tokens[index + 1 : index + 2]] == ["("]
        last = closing(self.tokens, index + 1) if is_call else index
        return Declaration(self.tokens[index : last + 1], self.namespaces)

    def arguments(self) -> Iterator[tuple[Token, Token]]:
        """Yield the first and the last token of each argument of what `call_at` gives."""
        inner = self.tokens[2:-1]
        commas = [index for index in _outer_indices(inner, 0) if inner[index].text == ","]
        for before, after in itertools.pairwise([-1, *commas, len(inner)]):
            if after > before + 1:
                yield inner[before + 1], inner[after - 1]

    def members(self, statement_macros: Collection[str]) -> list["Declaration"]:
        """Split the body of a class."""
        if not self.is_type or "enum" in self.outer_words or self.body_start is None:
            return []
        body = self.tokens[self.body_start + 1 : closing(self.tokens, self.body_start)]
        return list(split(body, self.namespaces, statement_macros))

    def words_outside(self, spans: Iterable[Span]) -> frozenset[str]:
        """Return its identifiers, leaving out those in `spans`."""
        starts = [token.start for token in self.tokens]
        hidden = {
            i for start, end in spans for i in range(bisect_left(starts, start), bisect_left(starts, end))
        }
        return self.words & {token.text for index, token in enumerate(self.tokens) if index not in hidden}

    def _is_variable_at(self, opening: int) -> bool:
        """``float (*pointer)(float)`` and ``const float half(0.5f)`` only look like functions."""
        first = "".join(token.text for token in self.tokens[opening + 1 : opening + 2])
        is_number = first[:1].isdigit() or first in ("-", ".")
        return first == "*" or (
            is_number
            and opening > 1
            and self.tokens[-1].text == ";"
            and closing(self.tokens, opening) == len(self.tokens) - 2
        )

    def _is_followed_by_name(self, opening: int) -> bool:
        after = closing(self.tokens, opening) + 1
        follower = self.tokens[after].text if after < len(self.tokens) else ";"
        return follower.isidentifier() and follower not in _AFTER_PARAMETERS and follower != "__attribute__"


def split(
    tokens: list[Token],
    namespaces: tuple[str, ...] = (),
    statement_macros: Collection[str] = (),
    is_in_extern_block: bool = False,
) -> Iterator[Declaration]:
    """Yield the declarations in `tokens`, looking inside namespaces and ``extern "C"`` blocks."""
    start = 0
    while start < len(tokens):
        if tokens[start].text in ("public", "private", "protected"):
            start += 2
        elif (opening := _scope_opening(tokens, start)) and len(namespaces) < _MAX_NESTING:
            end = _partner(tokens, opening) or len(tokens)
            words = [token.text for token in tokens[start:opening] if WORD.fullmatch(token.text)]
            names = [word for word in words if word not in ("inline", "namespace", "extern")]
            inner, is_extern = (*namespaces, *(names or [""])), is_in_extern_block or "extern" in words
            yield from split(tokens[opening + 1 : end], inner, statement_macros, is_extern)
            start = end + 1
        else:
            is_call = tokens[start].text in statement_macros
            end = _call_end(tokens, start) if is_call else _declaration_end(tokens, start)
            yield Declaration(tokens[start:end], namespaces, is_in_extern_block)
            start = end


def closing(tokens: list[Token], opening: int) -> int:
    """Return the index of the bracket that closes the one at `opening`, or the last index."""
    return _partner(tokens, opening) or len(tokens) - 1


def _partner(tokens: list[Token], opening: int) -> int | None:
    opener = tokens[opening].text
    closer, depth = _CLOSERS[_OPENERS.index(opener)], 0
    for index in range(opening, len(tokens)):
        text = tokens[index].text
        if text == opener:
            depth += 1
        elif text == closer:
            depth -= 1
        if depth == 0:
            return index
    return None


def _outer_indices(tokens: list[Token], index: int) -> Iterator[int]:
    while index < len(tokens):
        yield index
        index = closing(tokens, index) + 1 if tokens[index].text in _OPENERS else index + 1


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


def _call_end(tokens: list[Token], start: int) -> int:
    end = start + 1
    if end < len(tokens) and tokens[end].text == "(":
        end = closing(tokens, end) + 1
    if end < len(tokens) and tokens[end].text == ";":
        end += 1
    return end


def _declaration_end(tokens: list[Token], start: int) -> int:
    has_value, may_be_function = False, True
    head_end = _after_template_heads(tokens, start)
    for index in _outer_indices(tokens, head_end):
        text = tokens[index].text
        if text == ";" or (text == "}" and index == start):
            return index + 1
        # A missing semicolon must not hide the kernel that follows.
        if text == "}" or (has_value and _starts_kernel(tokens, index)):
            return index
        has_value = has_value or text in ("{", "=")
        if text == "{":
            end = closing(tokens, index) + 1
            in_initialisers = end < len(tokens) and tokens[end].text in (",", "{", "catch")
            may_be_function = may_be_function and (
                in_initialisers or Declaration(tokens[start:end]).is_function
            )
            if may_be_function and not in_initialisers:
                return end
    return len(tokens)


def _starts_kernel(tokens: list[Token], index: int) -> bool:
    texts = [token.text for token in tokens[index : index + 2]]
    return texts[0] == "__global__" or texts == ["template", "<"]
