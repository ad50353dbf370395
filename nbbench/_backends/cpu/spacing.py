"""Leave room around a traced library's device variables, so that an overrun lands in no other."""

from collections.abc import Collection

VARIABLE_SPACING = 4096
# By the section that the compiler would use.
VARIABLE_SECTIONS = {".data": ".nbbench_data", ".bss": ".nbbench_bss"}


def linker_script(names: Collection[str]) -> str:
    """Return additions to the linker's own script. They need ``-fdata-sections``."""
    lines, gap = [], f". += {VARIABLE_SPACING};"
    for usual, own in VARIABLE_SECTIONS.items():
        lines.append(f"SECTIONS {{ {own} : {{ {gap}")
        for name in sorted(names):
            # As it is written, static, and in a namespace.
            symbols = name, f"_ZL{len(name)}{name}", f"_ZN*{len(name)}{name}E"
            lines.append(f"*({' '.join(f'{usual}.{each}' for each in symbols)}) {gap}")
        lines.append(f"}} }} INSERT AFTER {usual};")
    return "\n".join(lines) + "\n"
