"""Short names that still tell kernels apart. A library's have hundreds of characters."""

import re
from collections import Counter
from collections.abc import Iterable

_LONGEST_WITH_ALL_ARGUMENTS = 48
_MOST_WORDS = 3
_BRACKETS = re.compile(r"\([^(){}]*\)|\{[^(){}]*\}")
_QUALIFIED = re.compile(r"(?:\w*::)+\w*")
_BUILT_IN = re.compile(r"\d\w*|(un)?signed|const|void|bool|char|short|int|long|float|double|true|false")


def readable_names(names: Iterable[str]) -> list[str]:
    """Give each name its shortest form that no other of `names` has."""
    names = list(names)
    forms = {name: _forms(name) for name in names}
    uses = Counter(form for own in forms.values() for form in set(own))
    return [next((form for form in forms[name] if uses[form] == 1), name) for name in names]


def bare_name(expression: str) -> str:
    """Leave out the namespaces and the template arguments."""
    return expression.partition("<")[0].rpartition("::")[2]


def _forms(name: str) -> list[str]:
    text, changes = name, 1
    while changes:
        text, changes = _BRACKETS.subn("", text)
    text = re.sub(r"::operator\b( const)?|^void ", "", text)
    plain = re.sub(r" (?=>)", "", _without_scopes(text))
    if len(plain) <= _LONGEST_WITH_ALL_ARGUMENTS or "<" not in plain:
        return [plain]
    # What a general kernel does, the user-defined types among its arguments say.
    bare, *words = re.findall(r"\w+", _without_scopes(re.sub(r"[\w:]*\bstd::[\w:]+", "", text)))
    telling = list(dict.fromkeys(word for word in words if not _BUILT_IN.fullmatch(word)))
    return [f"{bare}<{', '.join(own)}>" for own in (telling[:_MOST_WORDS], telling) if own] + [plain]


def _without_scopes(text: str) -> str:
    """A lambda has no name, so the function that it is in stands for it."""
    return _QUALIFIED.sub(lambda found: found[0].strip(":").rpartition("::")[2], text)
