"""Write the text that a compiler sees: host code blanked, with every line number kept."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from nbbench._model.program import AXIS_PREFIX
from nbbench._source import lexer
from nbbench._source.declarations import Declaration
from nbbench._source.host_code import DeviceCode
from nbbench._source.includes import IncludeTree
from nbbench._source.lexer import Directive, Edit

# Both backends define the C library's constants, which a program that never includes them may declare.
_OWN_CONSTANT = re.compile(
    r"\b(?:float|double|int|unsigned|long|auto|const|constexpr)\s+"
    r"((?:FLT|DBL|U?INT\d*|U?L?LONG|SIZE)_(?:MAX|MIN|EPSILON)|M_\w+|INFINITY|NAN|HUGE_VALF?)\s*[={(]"
)


@dataclass(frozen=True)
class DeviceText:
    """What to keep of a tree's files. `axis_macros` override the source's definitions."""

    tree: IncludeTree
    device: DeviceCode
    kept: Collection[Declaration]
    markers: Mapping[Declaration, str]
    axis_macros: Collection[str]

    def by_file(self) -> dict[str, str]:
        """Return each file's device code, by the name that the compiler sees."""
        texts = {key: self._text(key) for key in self.tree.files}
        texts["main.cu"] = "".join(f"#undef {name}\n" for name in self._own_constants()) + texts["main.cu"]
        return texts | {name: self._shielded(include) for include, name in self._shields().items()}

    def _text(self, key: str) -> str:
        file = self.tree.files[key]
        kept = [each for each in file.declarations if each in self.kept]
        host = [each.span for each in file.declarations if each not in self.kept]
        if not self.tree.has_host_code:
            host += [span for each in kept for span in self.device.host_members(each)]
        # C++17 refuses this keyword, which never changed the code.
        host += [(t.start, t.end) for each in kept for t in each.tokens if t.text == "register"]
        blanked = lexer.blank_spans(file.code, host)
        edits: list[Edit] = [
            ((each.span[1], each.span[1]), f" __attribute__((used)) __device__ char {self.markers[each]};")
            for each in kept
            if each in self.markers
        ]
        # Directives outlive the host code around them, or an #if would lose its #endif.
        shields = self._shields()
        for directive in file.directives:
            text = file.code[slice(*directive.span)]
            other = self._replacement(key, directive, in_host_code=blanked[slice(*directive.span)].isspace())
            if other is not None:
                text = (f'#include "{shields[other]}"' if other in shields else other) + "\n" * text.count(
                    "\n"
                )
            edits.append((directive.span, text))
        lines = (line.rstrip(" \t") for line in lexer.edited(blanked, edits).split("\n"))
        return f'#line {file.file.first_line} "{file.file.compiler_name}"\n' + "\n".join(lines)

    def _replacement(self, key: str, directive: Directive, in_host_code: bool) -> str | None:
        name = "".join(lexer.WORD.findall(directive.rest)[:1])
        if directive.keyword in ("define", "undef"):
            return "" if name in self.axis_macros else None
        if directive.keyword == "pragma":
            return "" if in_host_code or (name == "once" and key == "main.cu") else None
        return self.tree.replacements.get((key, directive.rest)) if directive.keyword == "include" else None

    def _own_constants(self) -> Iterator[str]:
        for file in self.tree.files.values():
            yield from (m[1] for m in _OWN_CONSTANT.finditer(file.code) if not file.is_conditional(m.start()))

    def _shields(self) -> dict[str, str]:
        """Name a wrapper for each library header, since an axis such as N or T would wreck its templates."""
        includes = dict.fromkeys(text for text in self.tree.replacements.values() if text.endswith(">"))
        return {text: f"nbbench_library_{i}.h" for i, text in enumerate(includes) if self._short_macros()}

    def _shielded(self, include: str) -> str:
        names = self._short_macros()
        hide = "".join(f"#undef {name}\n" for name in names)
        return f"{hide}{include}\n" + "".join(f"#define {name} {AXIS_PREFIX}{name}\n" for name in names)

    def _short_macros(self) -> list[str]:
        """A library's own switches, which it must see, carry a prefix."""
        is_switch = re.compile(r"NDEBUG|_*(CUDA|CUB|CCCL|CG|LIBCUDACXX|THRUST|CUTLASS|CUTE)_\w+").fullmatch
        return sorted(name for name in self.axis_macros if not is_switch(name))
