"""Turn a pasted file into a `Program`: device code only, with every line number kept."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from nbbench._model.errors import CompileError
from nbbench._model.program import KernelSource, Program, SourceFile
from nbbench._source import lexer
from nbbench._source.declarations import Declaration
from nbbench._source.device_text import DeviceText
from nbbench._source.host_code import DeviceCode
from nbbench._source.includes import IncludeTree
from nbbench._source.library_headers import library_macros
from nbbench._source.parsed_file import ParsedFile
from nbbench._source.signatures import read_signature

_KEEPS_NO_WRITES = {"const", "constexpr", "__constant__", "__shared__"}
_Y_OR_Z = re.compile(r"\b(threadIdx|blockIdx)\s*\.\s*[yz]\b")
_DYNAMIC_SHARED = re.compile(r"\bextern\b[^;{(]*(\([^)]*\)[^;{(]*)?\b__shared__|\b__shared__\s+extern\b")
_UNROLL = re.compile(r'(?:\bpragma\s+|\b_Pragma\s*\(\s*"\s*)unroll\b(.*)')
_VECTOR_CAST = re.compile(r"(\(|_cast\s*<)\s*(const\s+)?\w*[a-z][24]\s*(const\s*)?[*&]\s*[)>]")
_SYNC_WORDS = {"sync", "synchronize", "barrier_arrive"}

_Homes = Mapping[Declaration, ParsedFile]


def prepare(
    main: SourceFile,
    folder: Path,
    *,
    include_dirs: Sequence[Path] = (),
    flags: Sequence[str] = (),
    macros: Collection[str] = (),
    wanted_words: Collection[str] = (),
    only_kernels: Collection[str] = (),
    has_host_code: bool = False,
) -> Program:
    """Prepare `main`, whose own headers lie in `folder`.

    `macros` are axes, which override the source's definitions. `wanted_words` may name types
    that only a template argument refers to. `only_kernels` drops all other kernels.
    With `has_host_code`, the whole text is kept.
    """
    tree = IncludeTree(main, folder, include_dirs, flags, has_host_code)
    files = list(tree.files.values())
    home = {declaration: file for file in files for declaration in file.declarations}
    device = DeviceCode(list(home), tree.macros, library_macros(flags, tree.replacements.values()))
    _refuse_misspelt_global(home, device, tree)
    definitions = [each for each in home if device.is_kernel(each) and _defines_new_kernel(each)]
    unclosed = _unclosed_brackets(home, device, definitions)
    c_functions = device.c_functions()
    if has_host_code:
        definitions += c_functions
    names = {each.function_name for each in definitions}
    if only_kernels and set(only_kernels) <= names:
        names = set(only_kernels)
        definitions = [each for each in definitions if each.function_name in names]
    roots = [
        each
        for each in home
        if device.is_kernel(each) and each.function_name in names and not each.is_instantiation
    ]
    kept, words = device.reached(
        [*roots, *device.needed_without_being_named()], [*wanted_words, *_unroll_counts(files)]
    )
    if has_host_code:
        kept, words = set(home), device.reached([], [word for each in home for word in each.words])[1]
    markers = {
        kernel: f"nbbench_kept_{index}_"
        for index, kernel in enumerate(definitions)
        if home[kernel].is_conditional(kernel.span[1] - 1)
    }
    conditions = (d.rest for f in files for d in f.directives if d.keyword.startswith(("if", "el", "pragma")))
    words |= device.reached([], lexer.WORD.findall(" ".join(conditions)))[1]
    variables = list(filter(device.is_device_variable, kept))
    return Program(
        files=tuple(file.file for file in files),
        device_code=DeviceText(tree, device, kept, markers, macros).by_file(),
        kernels=tuple(_describe(kernel, home, tree, device, markers.get(kernel)) for kernel in definitions),
        flags=tuple(flags),
        words=frozenset(words),
        has_host_code=has_host_code,
        host_functions=frozenset(device.host_functions()),
        c_functions=frozenset(each.function_name for each in c_functions),
        unmarked_kernels=frozenset(device.unmarked_kernels()),
        missing_headers=tree.missing(words),
        device_variables=frozenset(name for each in variables for name in each.names),
        mutable_variables=frozenset(
            name for each in variables if not each.outer_words & _KEEPS_NO_WRITES for name in each.names
        ),
        static_locals=frozenset(() if has_host_code else _static_locals(kept)),
        global_names=frozenset(name for each in kept if not any(each.namespaces) for name in each.names),
        axis_macros=tuple(macros),
        unclosed_brackets=unclosed,
    )


def _static_locals(declarations: Iterable[Declaration]) -> Iterator[str]:
    for declaration in declarations:
        if declaration.is_function and "static" in declaration.words:
            _, *statements = re.split("[;{}]", " ".join(token.text for token in declaration.tokens))
            for declarator in (re.split(r"[=\[(]", each)[0] for each in statements):
                words = lexer.WORD.findall(declarator)
                if "static" in words and not _KEEPS_NO_WRITES.intersection(words):
                    yield words[-1]


def _unroll_counts(files: Sequence[ParsedFile]) -> list[str]:
    """List the words after ``#pragma unroll``, which no declaration's tokens hold."""
    counts = (match[1] for file in files for match in _UNROLL.finditer(file.code))
    return lexer.WORD.findall(" ".join(counts))


def _defines_new_kernel(declaration: Declaration) -> bool:
    """Prototypes and explicit specialisations do not."""
    start = declaration.parameters_start
    return bool(start and declaration.body_start and declaration.tokens[start - 1].text.isidentifier())


def _refuse_misspelt_global(home: _Homes, device: DeviceCode, tree: IncludeTree) -> None:
    """Such a kernel would be taken for a host function, and dropped."""
    macros = {macro.name for macro in tree.macros.all}
    for declaration, file in home.items():
        if not declaration.is_function or device.is_kernel(declaration):
            continue
        for token in (declaration.tokens[index] for index in declaration.outer):
            is_close = difflib.get_close_matches(token.text.strip("_").lower(), ["global"], cutoff=0.8)
            # A word in capitals may be the macro of a header that was not read.
            is_free = token.text not in {*macros, declaration.function_name} and not token.text.isupper()
            if is_close and is_free and "void" in declaration.outer_words:
                advice = "A kernel starts with __global__, which has two underscores on each side."
                raise CompileError(file.quoted(token.start, f"{token.text} is unknown. {advice}"))


def _unclosed_brackets(home: _Homes, device: DeviceCode, definitions: list[Declaration]) -> tuple[str, ...]:
    """Describe them for the compiler's message, or refuse one that hides a kernel from us."""
    found = {file: file.unmatched_brace() for file in set(home.values())}
    for declaration, file in home.items():
        if bracket := declaration.unclosed_bracket:
            found[file] = found[file] or file.quoted(bracket.start, f"this {bracket.text} is never closed.")
        hides_kernel = device.count_kernel_words(declaration) > (declaration in definitions)
        if found[file] and hides_kernel and (bracket or not declaration.text.endswith(") ;")):
            raise CompileError(found[file])
        if "__global__" in declaration.outer_words and "(" not in declaration.outer_words:
            problem = "this has __global__, but no whole kernel: __global__ void name(...) { ... }"
            raise CompileError(file.quoted(declaration.span[0], problem))
    return tuple(sorted(filter(None, found.values())))


def _describe(
    kernel: Declaration, home: _Homes, tree: IncludeTree, device: DeviceCode, marker: str | None
) -> KernelSource:
    reached, words = device.reached([kernel])
    bodies = [macro.body for macro in tree.macros.all if macro.name in words]
    code = "\n".join([home[each].code[slice(*each.span)] for each in reached] + bodies)
    parameters, template_parameters = read_signature(kernel, home[kernel], tree.macros)
    return KernelSource(
        name=kernel.function_name,
        qualified_name="::".join([*filter(None, kernel.namespaces), kernel.scoped_function_name]),
        place=home[kernel].place(kernel.tokens[(kernel.parameters_start or 1) - 1].start),
        parameters=parameters,
        template_parameters=template_parameters,
        in_header=home[kernel] is not tree.files["main.cu"],
        uses_y_or_z=bool(_Y_OR_Z.search(code)),
        uses_dynamic_shared=bool(_DYNAMIC_SHARED.search(code)),
        # A grid group that only counts threads needs no cooperative launch, which limits the grid.
        uses_grid_sync="this_grid" in words and bool(words & _SYNC_WORDS),
        uses_active_mask=bool(words & {"__activemask", "coalesced_threads"}),
        casts_to_vectors=bool(_VECTOR_CAST.search(code)),
        may_return="return" in {*kernel.words, *lexer.WORD.findall(" ".join(bodies))},
        is_launcher=not device.is_kernel(kernel),
        marker=marker,
    )
