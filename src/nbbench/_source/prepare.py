"""Turn a pasted file into a `Program`: device code only, with every line number kept."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from nbbench._source import lexer
from nbbench._source.declarations import Declaration
from nbbench._source.host_code import DeviceCode
from nbbench._source.includes import IncludeTree
from nbbench._source.parsed_file import ParsedFile
from nbbench._source.program import KernelSource, Program, SourceFile
from nbbench._source.signatures import read_signature

_Y_OR_Z = re.compile(r"\b(threadIdx|blockIdx)\s*\.\s*[yz]\b")
_DYNAMIC_SHARED = re.compile(r"\bextern\b[^;{(]*(\([^)]*\)[^;{(]*)?\b__shared__|\b__shared__\s+extern\b")
_GRID_SYNC = re.compile(r"\bthis_grid\b")


def prepare(
    main: SourceFile,
    folder: Path,
    *,
    include_dirs: Sequence[Path] = (),
    flags: Sequence[str] = (),
    macros: Collection[str] = (),
    wanted_words: Collection[str] = (),
    only_kernels: Collection[str] = (),
) -> Program:
    """Prepare `main`, whose own headers lie in `folder`.

    `macros` are axes, which override the source's definitions. `wanted_words` may name types
    that only a template argument refers to. `only_kernels` drops all other kernels.
    """
    tree = IncludeTree(main, folder, include_dirs, flags)
    files = list(tree.files.values())
    device = DeviceCode(files)
    home = {declaration: file for file in files for declaration in file.declarations}
    roots = [each for each in home if device.is_kernel(each)]
    definitions = list(filter(_defines_new_kernel, roots))
    if only_kernels and set(only_kernels) <= {each.function_name for each in definitions}:
        roots = [each for each in roots if each.function_name in only_kernels]
        definitions = [each for each in definitions if each in roots]
    kept, words = device.reached([*roots, *device.needed_without_being_named()], wanted_words)
    markers = {
        kernel: f"nbbench_kept_{index}_"
        for index, kernel in enumerate(definitions)
        if home[kernel].is_conditional(kernel.span[1] - 1)
    }
    conditions = (d.rest for f in files for d in f.directives if d.keyword.startswith(("if", "el", "pragma")))
    words |= device.reached([], lexer.WORD.findall(" ".join(conditions)))[1]
    return Program(
        files=tuple(file.file for file in files),
        device_code={key: _device_code(key, tree, device, kept, markers, macros) for key in tree.files},
        kernels=tuple(_describe(kernel, home, files, device, markers.get(kernel)) for kernel in definitions),
        flags=tuple(flags),
        words=frozenset(words),
        host_functions=frozenset(device.host_functions()),
        missing_headers=tuple(dict.fromkeys(tree.missing)),
        has_device_variables=any(map(device.is_device_variable, kept)),
    )


def _defines_new_kernel(declaration: Declaration) -> bool:
    """Prototypes and explicit specialisations do not."""
    start = declaration.parameters_start
    return bool(start and declaration.body_start and declaration.tokens[start - 1].text.isidentifier())


def _describe(
    kernel: Declaration,
    home: dict[Declaration, ParsedFile],
    files: list[ParsedFile],
    device: DeviceCode,
    marker: str | None,
) -> KernelSource:
    reached, words = device.reached([kernel])
    macros = [macro for file in files for macro in file.macros]
    code = "\n".join(
        [home[each].code[slice(*each.span)] for each in reached] + [m.body for m in macros if m.name in words]
    )
    parameters, template_parameters = read_signature(kernel, home[kernel].code, macros)
    return KernelSource(
        name=kernel.function_name,
        qualified_name="::".join([*filter(None, kernel.namespaces), kernel.function_name]),
        place=home[kernel].place(kernel.tokens[(kernel.parameters_start or 1) - 1].start),
        parameters=parameters,
        template_parameters=template_parameters,
        in_header=home[kernel] is not files[0],
        uses_y_or_z=bool(_Y_OR_Z.search(code)),
        uses_dynamic_shared=bool(_DYNAMIC_SHARED.search(code)),
        uses_grid_sync=bool(_GRID_SYNC.search(code)),
        marker=marker,
    )


def _device_code(
    key: str,
    tree: IncludeTree,
    device: DeviceCode,
    kept: set[Declaration],
    markers: dict[Declaration, str],
    macros: Collection[str],
) -> str:
    file = tree.files[key]
    host = [each.span for each in file.declarations if each not in kept]
    host += [span for each in file.declarations if each in kept for span in device.host_members(each)]
    blanked = lexer.blank_spans(file.code, host)
    edits = [
        ((each.span[1], each.span[1]), f" __attribute__((used)) __device__ char {markers[each]};")
        for each in file.declarations
        if each in markers
    ]
    # Directives outlive the host code around them, or an #if would lose its #endif.
    for directive in file.directives:
        text = file.code[slice(*directive.span)]
        name = "".join(lexer.WORD.findall(directive.rest)[:1])
        is_overridden = directive.keyword in ("define", "undef") and name in macros
        is_host_pragma = directive.keyword == "pragma" and not blanked[slice(*directive.span)].strip()
        if is_overridden or is_host_pragma or (key, directive) in tree.replacements:
            text = tree.replacements.get((key, directive), "") + "\n" * text.count("\n")
        edits.append((directive.span, text))
    name = re.sub(r'["\\\n]', "_", file.file.name)
    pieces, position = [f'#line {file.file.first_line} "{name}"\n'], 0
    for (start, end), text in sorted(edits):
        pieces += [blanked[position:start], text]
        position = end
    return re.sub(r"(?m)(?<![ \t])[ \t]+$", "", "".join(pieces) + blanked[position:])
