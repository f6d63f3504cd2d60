"""Recognises a rule however it is spelled.

One rule *covers* another if the other is the same, perhaps with more conditions. Neither the names of variables nor the
order of atoms matters. *Twins* are relations that store the same links: inverses, copies, or a symmetric relation and
itself turned round.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Protocol, TypeAlias

from .alternatives import Alternative, alternatives, text_of
from .clauses import ENDS, Part, atoms_of, match_of, path_match, turned, variables_of
from .rule_lines import UnusableRuleError, parse_line
from .tree import (
    ANYTHING,
    ORDERS,
    STARTS_WITH,
    Atom,
    Body,
    ClauseLiteral,
    Compare,
    Is,
    Literals,
    Match,
    Not,
    Step,
    is_path,
    steps_of,
)
from .typed_clauses import clause_of, head_name

Twins: TypeAlias = Callable[[str], Sequence[Step]]
_Form: TypeAlias = tuple[object, tuple[str, ...]]  # what a part says, and of which variables
_REVERSED = str.maketrans("<>", "><")


class Names(Protocol):
    """As the arguments of `clause_of`."""

    def predicate(self, name: str, arity: int) -> str: ...

    def constant(self, variable: str, text: str) -> Is: ...


class RuleSet:
    """Rules that a person named by their texts."""

    def __init__(
        self, texts: Iterable[str], names: Names, twins: Twins | None = None, spared: Iterable[str] = ()
    ) -> None:
        """With `twins`, it also covers near spellings: through those, or with other thresholds and counts.

        It never covers one of the `spared` rules, unless that is among the `texts` too.
        """
        texts = list(texts)
        self._names, self._is_loose = names, twins is not None
        self._texts, self._alternatives = set(map(squeezed, texts)), alternatives(texts)
        named = {meaning_of(text, names) for text in texts}
        spared = (text for text in spared if meaning_of(text, names) not in named)
        self._spared = [clause for one in alternatives(spared) for clause in _parsed(one, names)]
        clauses = [clause for one in self._alternatives for clause in _parsed(one, names)]
        used = {
            atom.predicate for _, literals in clauses for one in literals for atom in atoms_of(match_of(one))
        }
        self._twins = {name: twins(name) for name in used.union(dict(clauses))} if twins else {}
        self._clauses: dict[str, list[Literals]] = {}
        for target, literals in clauses:
            for name, backwards in [Step(target, False), *self._twins.get(target, ())]:
                self._clauses.setdefault(name, []).append(turned(literals) if backwards else literals)
        self._covered: dict[Alternative, bool] = {}

    def __bool__(self) -> bool:
        return bool(self._texts)

    def covers(self, target: str, literals: Literals) -> bool:
        return any(
            _covers(own, literals, self._twins, self._is_loose) for own in self._clauses.get(target, ())
        ) and not any(
            name == target and _covers(own, literals, {}, False) and _covers(literals, own, {}, False)
            for name, own in self._spared
        )

    def covers_path(self, target: str, body: Body) -> bool:
        return (
            target in self._clauses and is_path(body) and self.covers(target, (path_match(steps_of(body)),))
        )

    def covers_alternative(self, one: Alternative) -> bool:
        if one not in self._covered:
            clauses = list(_parsed(one, self._names))
            self._covered[one] = self.covers(*clauses[0]) if clauses else one in self._alternatives
        return self._covered[one]

    def covers_text(self, text: str, *, wholly: bool = True) -> bool:
        """Of a rule with `or`, it must cover every alternative, or else one."""
        if not self or squeezed(text) in self._texts:
            return bool(self)
        covered = list(map(self.covers_alternative, alternatives([text])))
        return any(covered) and (all(covered) or not wholly)


def meaning_of(text: str, names: Names) -> object:
    """Equal for texts that differ only in their variables' names, their atoms' order, or how a name is typed."""
    clauses = (clause for one in alternatives([text]) for clause in _parsed(one, names))
    return frozenset((target, frozenset(literals)) for target, literals in clauses) or squeezed(text)


def _parsed(one: Alternative, names: Names) -> Iterator[tuple[str, Literals]]:
    """Nothing if it is no clause."""
    with suppress(UnusableRuleError):
        rule = parse_line(text_of(one))
        yield head_name(rule, names.predicate), clause_of(rule, names.predicate, names.constant)


def squeezed(text: str) -> str:
    return "".join(text.split())


def _covers(wide: Literals, narrow: Literals, twins: Mapping[str, Sequence[Step]], is_loose: bool) -> bool:
    def follows(weak: Match, strong: Match) -> bool:
        wanted, held = ([list(_forms(part, twins, is_loose)) for part in one.parts] for one in (weak, strong))
        forms = [form for own in held for form in own]
        is_enough = is_loose or weak.least <= strong.least
        return is_enough and _maps([own[0] for own in wanted], forms, {v: v for v in ENDS})

    def is_implied(own: ClauseLiteral, other: ClauseLiteral) -> bool:
        if isinstance(own, Not):
            return isinstance(other, Not) and follows(other.operand, own.operand)
        return isinstance(other, Match) and follows(own, other)

    return all(any(is_implied(own, other) for other in narrow) for own in wide)


def _forms(part: Part, twins: Mapping[str, Sequence[Step]], is_loose: bool) -> Iterator[_Form]:
    """The ways to say what a part says, its own first."""
    variables = variables_of(part)
    if isinstance(part, Atom):
        yield part.predicate, variables
        for name, steps in twins.items():
            for relation, backwards in steps:
                if part.predicate in (name, relation) and variables[1:]:
                    yield (
                        name if part.predicate == relation else relation,
                        variables[:: -1 if backwards else 1],
                    )
    elif isinstance(part, Compare):
        is_free = is_loose and part.operator in ORDERS
        operator, constant = (
            (part.operator[0], part.constant is None) if is_free else (part.operator, part.constant)
        )
        yield (part.properties, operator, constant), variables
        if len(part.properties) != 1 and part.constant is None and operator != STARTS_WITH:
            yield (part.properties[::-1], operator.translate(_REVERSED), constant), variables[::-1]
    else:
        yield ("is", part.node) if isinstance(part, Is) else ("same",), variables


def _maps(wanted: list[_Form], held: list[_Form], meaning: dict[str, str]) -> bool:
    """Whether the variables of `wanted` can stand for those of `held`, so that each form is there.

    Named variables stand for different nodes.
    """
    if not wanted:
        named = [own for variable, own in meaning.items() if not variable.startswith(ANYTHING)]
        return len(set(named)) == len(named)
    said, variables = wanted[0]
    for other, its_variables in held:
        if other == said and len(variables) == len(its_variables):
            wider, pairs = dict(meaning), zip(variables, its_variables, strict=True)
            if all(wider.setdefault(own, its) == its for own, its in pairs) and _maps(
                wanted[1:], held, wider
            ):
                return True
    return False
