"""Find the declarations that device code reaches. All others are host code."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from nbbench._source.declarations import Declaration
from nbbench._source.lexer import Span
from nbbench._source.macros import Macro, MacroTable

_DEVICE_QUALIFIERS = {"__global__", "__device__", "__constant__", "__managed__", "__shared__"}
_MOST_NESTED_CLASSES = 10
_LIBRARY_NAMESPACES = {"cuda", "cub", "nvcuda", "wmma", "cooperative_groups", "cute", "cutlass"}
_HOST_LIBRARY = re.compile(
    r"\bstd :: (string\w*|vector|(unordered_)?(map|set)|list|\w*stream|cout|cerr|endl|chrono|filesystem"
    r"|function|\w+_ptr)\b|\b(torch|at|thrust) :: (?!Half|BFloat16)|^(static )?const (string|vector <) "
)
_DECLARES_TYPE_OR_CONSTANT = re.compile(
    r"(template\s*<[^>]*>\s*|static\s+)?(struct|enum|typedef|using|constexpr)\b"
)
# Both backends define these, and an equally wide type under the same name would clash.
_STANDARD_TYPE = re.compile(
    r"typedef [\w :]+ (u?int(8|16|32|64|ptr)_t|s?size_t|ptrdiff_t) ;"
    r"|typedef unsigned long long (int )?ulong ;"
    r"|using (u?int(8|16|32|64|ptr)_t|s?size_t|ptrdiff_t) = [\w :]+ ;"
)


class DeviceCode:
    """The declarations of all files, linked by the names that they use."""

    def __init__(
        self, declarations: list[Declaration], macros: MacroTable, of_libraries: list[Macro]
    ) -> None:
        self._declarations = declarations
        self._macros = macros
        with_libraries = MacroTable([*macros.all, *of_libraries])
        self._device_words = with_libraries.spellings_of(_DEVICE_QUALIFIERS)
        self._kernel_words = with_libraries.spellings_of({"__global__"})
        self._unevaluated = {word for each in declarations for word in each.unevaluated_words}
        self._constant_words = macros.spellings_of({"const", "constexpr"})
        self._extern_macros = macros.spellings_of({"extern"}) - {"extern"}
        self._words_by_declaration: dict[Declaration, frozenset[str]] = {}
        self._by_name: dict[str, list[Declaration]] = defaultdict(list)
        for declaration in filter(self._may_run_on_device, declarations):
            for name in declaration.names:
                self._by_name[name].append(declaration)

    def is_kernel(self, declaration: Declaration) -> bool:
        return bool(declaration.outer_words & self._kernel_words)

    def c_functions(self) -> list[Declaration]:
        """List the definitions of host functions that are ``extern "C"``, there or in a prototype."""
        others = self._device_words | {"static"}
        functions = [
            each for each in self._declarations if each.is_function and not each.outer_words & others
        ]
        names = {
            each.function_name
            for each in functions
            if each.is_in_extern_block
            or each.text.startswith('extern "')
            or each.outer_words & self._extern_macros
        }
        return [each for each in functions if each.body_start and each.function_name in names - {"main"}]

    def count_kernel_words(self, declaration: Declaration) -> int:
        """Count ``__global__`` at any depth."""
        return sum(token.text in self._kernel_words for token in declaration.tokens)

    def is_device_variable(self, declaration: Declaration) -> bool:
        is_variable = not declaration.is_function and not self.is_kernel(declaration)
        return is_variable and bool(declaration.outer_words & self._device_words)

    def host_functions(self) -> set[str]:
        """Name the functions that have no device version."""
        functions = (each for each in self._declarations if each.is_function)
        return {name for each in functions for name in each.names} - self._by_name.keys()

    def unmarked_kernels(self) -> set[str]:
        """Name the host functions that read a thread's index, and so were meant for the device."""
        return {
            each.function_name
            for each in self._declarations
            if each.is_function and each.body_start and each.words & {"threadIdx", "blockIdx"}
        } & self.host_functions()

    def reached(
        self, roots: Iterable[Declaration], words: Iterable[str] = ()
    ) -> tuple[set[Declaration], set[str]]:
        """Return the declarations and the words that `roots` and `words` lead to."""
        kept = set(roots)
        pending = [*words, *(word for root in kept for word in self._device_words_of(root))]
        seen: set[str] = set()
        while pending:
            word = pending.pop()
            if word not in seen:
                seen.add(word)
                pending += self._pastable_names() if word == "##" else self._macros.words_in(word)
                for declaration in self._by_name.get(word, ()):
                    if declaration not in kept and not self.is_kernel(declaration):
                        kept.add(declaration)
                        pending += self._device_words_of(declaration)
        return kept, seen

    def needed_without_being_named(self) -> list[Declaration]:
        """List operators, device variables, assertions, using-directives, macro calls and syntax errors."""
        namespaces = {name for each in self._declarations for name in each.namespaces}
        aliases = (each for each in self._declarations if each.tokens[0].text == "namespace")
        namespaces |= {name for each in aliases if self._may_run_on_device(each) for name in each.names}
        definers = {
            macro.name
            for macro in self._macros.all
            if macro.name in self._device_words or _DECLARES_TYPE_OR_CONSTANT.match(macro.body)
        } - self._kernel_words

        def is_needed(each: Declaration) -> bool:
            first = each.tokens[0].text
            if each.text.startswith("using namespace "):
                path = re.findall(r"\w+", each.text)[2:]
                return path == ["std"] or set(path) <= namespaces or bool({*path[:1]} & _LIBRARY_NAMESPACES)
            if first in ("static_assert", *self._macros.scopes) or self.is_device_variable(each):
                return True
            if each.is_macro_call:
                return first in definers
            return each.is_broken or ("operator" in each.names and self._may_run_on_device(each))

        return list(filter(is_needed, self._declarations))

    def host_members(self, declaration: Declaration, depth: int = 0) -> Iterator[Span]:
        """Yield the spans of a class's host methods."""
        if depth >= _MOST_NESTED_CLASSES:
            return
        for member in declaration.members(self._macros.statements):
            # A macro may declare data, without which the layout would change.
            is_macro = member.is_macro_call and bool(self._macros.words_in(member.tokens[0].text))
            if member.is_function and not is_macro and not self._may_run_on_device(member):
                yield member.span
            else:
                yield from self.host_members(member, depth + 1)

    def _pastable_names(self) -> list[str]:
        """Pasted tokens can name any device function or constant."""
        return [name for name, found in self._by_name.items() if not all(each.is_type for each in found)]

    def _device_words_of(self, declaration: Declaration) -> frozenset[str]:
        if declaration not in self._words_by_declaration:
            self._words_by_declaration[declaration] = declaration.words_outside(
                self.host_members(declaration)
            )
        return self._words_by_declaration[declaration]

    def _may_run_on_device(self, declaration: Declaration) -> bool:
        words = declaration.outer_words
        if words & self._device_words:
            return True
        if declaration.is_function:
            is_compile_time = bool(words & {"constexpr", "consteval", "static_assert"})
            has_no_code = declaration.text.endswith(("= default ;", "= delete ;")) or (
                declaration.body_start is None and declaration.function_name in self._unevaluated
            )
            return (is_compile_time or has_no_code) and "__host__" not in words
        if not any(declaration.namespaces) and _STANDARD_TYPE.fullmatch(declaration.text):
            return False
        if declaration.is_type and declaration.body_start:
            return True
        # A kernel's local variable may share its name with a host constant or alias.
        is_compile_time = declaration.is_type or "concept" in words or bool(words & self._constant_words)
        return is_compile_time and not _HOST_LIBRARY.search(declaration.text)
