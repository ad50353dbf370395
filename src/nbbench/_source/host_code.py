"""Find the declarations that device code reaches. All others are host code."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from nbbench._source.declarations import Declaration
from nbbench._source.lexer import WORD, Span
from nbbench._source.parsed_file import ParsedFile

_DEVICE_QUALIFIERS = {"__global__", "__device__", "__constant__", "__managed__", "__shared__"}
_DEVICE_NAMESPACES = {"std", "cuda", "cub", "nvcuda", "cooperative_groups"}


class DeviceCode:
    """The declarations of all files, linked by the names that they use."""

    def __init__(self, files: Collection[ParsedFile]) -> None:
        self._declarations = [declaration for file in files for declaration in file.declarations]
        self._macro_words: dict[str, set[str]] = defaultdict(set)
        for macro in (macro for file in files for macro in file.macros):
            self._macro_words[macro.name].update(WORD.findall(macro.body), ["##"] * ("##" in macro.body))
        self._device_words = self._with_macros_for(_DEVICE_QUALIFIERS)
        self._kernel_words = self._with_macros_for({"__global__"})
        self._by_name: dict[str, list[Declaration]] = defaultdict(list)
        for declaration in filter(self._may_run_on_device, self._declarations):
            for name in declaration.names:
                self._by_name[name].append(declaration)

    def is_kernel(self, declaration: Declaration) -> bool:
        """Tell whether it is ``__global__``, also through a macro."""
        return bool(declaration.outer_words & self._kernel_words)

    def is_device_variable(self, declaration: Declaration) -> bool:
        """Tell whether it declares a variable in device memory."""
        return not declaration.is_function and bool(declaration.outer_words & self._device_words)

    def host_functions(self) -> set[str]:
        """Name the functions that have no device version."""
        functions = (each for each in self._declarations if each.is_function)
        return {name for each in functions for name in each.names} - self._by_name.keys()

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
                # Pasted tokens can name any function.
                pending += self._by_name if word == "##" else self._macro_words.get(word, ())
                for declaration in self._by_name.get(word, ()):
                    if declaration not in kept and not self.is_kernel(declaration):
                        kept.add(declaration)
                        pending += self._device_words_of(declaration)
        return kept, seen

    def needed_without_being_named(self) -> list[Declaration]:
        """List operators, device variables, assertions, using-directives and the output of macros."""
        namespaces = _DEVICE_NAMESPACES | {name for each in self._declarations for name in each.namespaces}
        namespaces |= {name for each in self._declarations if each.is_type for name in each.names}

        def is_needed(each: Declaration) -> bool:
            first = [token.text for token in each.tokens[:3]]
            if first[:2] == ["using", "namespace"]:
                return first[-1] in namespaces
            if first[0] == "static_assert" or self.is_device_variable(each):
                return True
            is_macro_call = each.is_function and each.function_name in self._device_words
            return is_macro_call or ("operator" in each.names and self._may_run_on_device(each))

        return list(filter(is_needed, self._declarations))

    def host_members(self, declaration: Declaration, depth: int = 0) -> Iterator[Span]:
        """Yield the spans of a class's host methods."""
        for member in declaration.members() if depth < 10 else ():
            if member.is_function and not self._may_run_on_device(member):
                yield member.span
            else:
                yield from self.host_members(member, depth + 1)

    def _device_words_of(self, declaration: Declaration) -> Iterable[str]:
        spans = list(self.host_members(declaration))
        if not spans:
            return declaration.words
        return {t.text for t in declaration.tokens if not any(start <= t.start < end for start, end in spans)}

    def _may_run_on_device(self, declaration: Declaration) -> bool:
        words = declaration.outer_words
        if declaration.is_function:
            allowed = {"constexpr", "consteval", "default", "delete", "static_assert"}
            return bool(words & self._device_words or (words & allowed and "__host__" not in words))
        return declaration.is_type or bool(words & (self._device_words | {"const", "constexpr"}))

    def _with_macros_for(self, words: set[str]) -> set[str]:
        found = set(words)
        while more := {name for name, body in self._macro_words.items() if body & found} - found:
            found |= more
        return found
