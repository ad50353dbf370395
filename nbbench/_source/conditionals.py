"""The branches of ``#if``."""

from dataclasses import dataclass

from nbbench._source.lexer import Directive, Span


@dataclass(frozen=True)
class Branch:
    """The text between one conditional directive and the next of its group."""

    opener: Directive
    span: Span

    @property
    def is_dead(self) -> bool:
        """Whether this is ``#if 0``, which may hold anything."""
        return self.opener.keyword in ("if", "elif") and self.opener.rest in ("0", "false")

    @property
    def is_alternative(self) -> bool:
        """Whether another branch came first."""
        return self.opener.keyword.startswith("el")


def branches(directives: list[Directive]) -> list[Branch]:
    """List every closed branch, at any depth."""
    found = []
    open_directives: list[Directive] = []
    for directive in directives:
        closes = directive.keyword in ("else", "elif", "elifdef", "elifndef", "endif")
        if closes and open_directives:
            opener = open_directives.pop()
            found.append(Branch(opener, (opener.span[1], directive.span[0])))
        if directive.keyword in ("if", "ifdef", "ifndef") or (closes and directive.keyword != "endif"):
            open_directives.append(directive)
    return found
