"""Rewrite the CUDA constructs that no macro can turn into C++. Every line keeps its number."""

import re
from collections.abc import Callable

from nbbench._source.lexer import without_literals

_PARENTHESES = r"\((?:[^()]|\([^()]*\))*\)"
_SPECIFIER = (
    r"(?:(?:extern|static|volatile|const|__device__|__shared__)\b"
    rf"|(?:__align__|alignas|__attribute__)\s*{_PARENTHESES})"
)
_GAP = r"(?:\s|\\\n)*"
# The specifiers around __shared__, then the rest of the declaration, which a macro may leave unfinished.
_SHARED = re.compile(
    rf"\b(?P<specifiers>(?:{_SPECIFIER}{_GAP})*__shared__\b(?:{_GAP}{_SPECIFIER})*)"
    rf"(?P<rest>(?:(?!\b(?:extern|static|__shared__)\b)(?:[^;#\n]|\\\n|##|(?<!\])\n))*)"
)
_EXTERN_AFTER_TYPE = re.compile(r"\bextern\b(?P<type>[\w \t:<>]*?\w[ \t]+)__shared__\b")
_UNSIZED_ARRAY = re.compile(r"(?P<name>\w+(?:\s*##\s*\w+)*)(?P<bounds>\s*\[\s*\](?:\s*\[[^\]]*\])*)")
_LAST_NAME = re.compile(r"(?P<name>\w+)(?P<bounds>(?:\s*\[[^\]]*\])*)(?=\s*$)")
_ASM = re.compile(rf"\b(?:asm|__asm|__asm__)\b{_GAP}(?:(?:volatile|__volatile__){_GAP})?\(")
_INLINE_TWICE = re.compile(r"\binline\b([\w \t]*\b__forceinline__)|\b(__forceinline__[\w \t]*)\binline\b")
_EMPTY_ASM = re.compile(r'[^(]*\(\s*""\s*[:)]')


def for_host(code: str) -> str:
    """Return device code, which has no comments, as the host's compiler needs it."""
    code = _replace(code, _EXTERN_AFTER_TYPE, lambda match: f"extern __shared__{match['type']}")
    code = _replace(code, _INLINE_TWICE, lambda match: match[1] or match[2])
    return _without_ptx(_replace(code, _SHARED, _shared_declaration))


def _replace(code: str, pattern: re.Pattern[str], rewrite: Callable[[re.Match[str]], str]) -> str:
    """Substitute outside string literals."""
    for found in reversed(list(pattern.finditer(without_literals(code)))):
        if match := pattern.match(code, *found.span()):
            code = code[: match.start()] + rewrite(match) + code[match.end() :]
    return code


def _shared_declaration(match: re.Match[str]) -> str:
    # __shared__ is a macro for static, and alignas is only valid before that.
    alignments = re.findall(rf"alignas\s*{_PARENTHESES}", match["specifiers"])
    others = re.sub(rf"alignas\s*{_PARENTHESES}|\b(static|extern)\b", "", match["specifiers"])
    rest = match["rest"]
    if not re.search(r"\bextern\b", match["specifiers"]):
        if _has_c_linkage(match.string[: match.start()]):
            others = others.replace("__shared__", "NBBENCH_UNTAGGED_SHARED")
        return " ".join([*alignments, others]) + rest
    declarator = _UNSIZED_ARRAY if _UNSIZED_ARRAY.search(rest) else _LAST_NAME
    # The reference is no shared variable itself.
    return others.replace("__shared__", "static") + declarator.sub(
        r"(&\g<name>)\g<bounds> = nbbench_dynamic_shared<decltype(\g<name>)>()", rest
    )


def _has_c_linkage(before: str) -> bool:
    """Tell whether what follows stands directly in a block ``extern "C" { ... }``."""
    _, *blocks = re.split(r'extern\s*"C"\s*\{', before)
    inside = without_literals("".join(blocks[-1:]))
    return bool(blocks) and inside.count("{") == inside.count("}")


def _without_ptx(code: str) -> str:
    """Make inline PTX fail when it is reached, so that the other kernels and branches still run."""
    masked = without_literals(code)
    for match in reversed(list(_ASM.finditer(masked))):
        end = _after_parentheses(masked, match.end())
        statement = code[match.start() : end]
        if _EMPTY_ASM.match(statement):
            # It only holds back the optimiser, but the host does not know PTX's register classes.
            replacement = re.sub(r'"([+=]?)[hrlfd]"', r'"\1g"', statement)
        else:
            line_ends = re.findall(r"\\?\n", statement)
            replacement = 'nbbench_needs_gpu("inline PTX")' + "".join(line_ends)
        code = code[: match.start()] + replacement + code[end:]
    return code


def _after_parentheses(code: str, start: int) -> int:
    depth = 1
    for match in re.compile(r"[()]").finditer(code, start):
        depth += 1 if match[0] == "(" else -1
        if depth == 0:
            return match.end()
    return start
