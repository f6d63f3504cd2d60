"""A person's decisions on facts and rules, and the file that holds them, which docs/formats.md describes."""

import logging
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from .._delimited import from_spreadsheet, rows_of
from .._errors import KgLnnError
from .._files import PathLike, text_lines
from .._learned import ConfidenceMap, Learned, PathRules, Rules, predicates_in
from .._names import Directory, Triple, Vocabulary
from .._templates.text import branch_texts
from .._tree import Body, Not, Or, Pred, is_path
from .rule_text import UnusableRuleError, body_of, parse_clause

_log = logging.getLogger("kg_lnn")
_FACT_COLUMNS = ("head", "relation", "tail")
_DECISIONS = {
    **dict.fromkeys(("accept", "accepted", "yes", "y", "true"), "accept"),
    **dict.fromkeys(("reject", "rejected", "no", "n", "false"), "reject"),
    "off": "off",
    **dict.fromkeys(("", "on"), ""),
}
_MOST_TITLE_ROWS = 20


@dataclass(frozen=True)
class Review:
    accepted: tuple[Triple, ...] = ()
    rejected: tuple[Triple, ...] = ()
    rules_off: Mapping[str, str] = field(default_factory=dict)  # each rule's text, and its file and line

    def bodies_off(
        self, relations: Collection[str], types: Collection[str], vocabulary: Vocabulary
    ) -> dict[str, set[Body]]:
        """By relation. A rule about names that are not there is off anyway, and other shapes are templates'."""
        directories = {
            1: Directory("type", types, vocabulary),
            2: Directory("relation", relations, vocabulary),
        }

        def meaning(name: str, arity: int) -> str:
            return directories[arity].find(name) or name

        off: dict[str, set[Body]] = {}
        for text in self.rules_off:
            try:
                clause = parse_clause(text)
                off.setdefault(meaning(clause.head.predicate, 2), set()).add(body_of(clause, meaning))
            except UnusableRuleError:
                continue
        return off

    def applied_to(self, learned: Learned, *, warn: bool = False) -> Learned:
        """The model without the rules that are off."""
        if not self.rules_off:
            return learned
        if warn:
            for text, place in self.rules_off.items():
                if Review(rules_off={text: place}).applied_to(learned).relations == learned.relations:
                    _log.warning("%s: the model has no rule %s", place, text)
        names = predicates_in(learned.relations)
        off, texts = (
            self.bodies_off(names, names, learned.vocabulary),
            {_squeezed(text) for text in self.rules_off},
        )

        def without(name: str, rules: Rules) -> Rules:
            if isinstance(rules, PathRules):
                return _without_bodies(rules, off[name]) if name in off else rules
            kept = [_squeezed(text) not in texts for text in branch_texts(rules.definitions, learned.shown)]
            if all(kept):
                return rules
            body = rules.definitions[-1].body
            if not any(kept) or not isinstance(body, Or):
                return replace(rules, confidence=ConfidenceMap(), no_rule="its rule is switched off")
            weights, operands, branches = (
                tuple(part for part, keep in zip(parts, kept, strict=True) if keep)
                for parts in (body.weights, body.operands, rules.branches)
            )
            last = replace(rules.definitions[-1], body=replace(body, weights=weights, operands=operands))  # type: ignore[arg-type]
            return replace(rules, definitions=(*rules.definitions[:-1], last), branches=branches)  # type: ignore[arg-type]

        return replace(
            learned, relations={name: without(name, rules) for name, rules in learned.relations.items()}
        )


def read_review(path: PathLike | None) -> Review:
    if path is None:
        return Review()
    facts: dict[Triple, tuple[str, str]] = {}
    rules_off = {}
    for place, row in _records(path):
        decision = _DECISIONS.get(row["decision"].casefold())
        head, relation, tail = (row.get(column, "") for column in _FACT_COLUMNS)
        if decision is None:
            raise KgLnnError(
                f"{place}: the decision must be accept, reject, off or empty, not {row['decision']!r}"
            )
        if decision == "off":
            if "<-" not in row.get("rule", ""):
                raise KgLnnError(
                    f"{place}: 'off' needs a rule, as `kg-lnn rules` prints it, in the column 'rule'"
                )
            rules_off[row["rule"]] = place
        elif decision and not (head and relation and tail):
            raise KgLnnError(
                f"{place}: {decision!r} needs a head, a relation and a tail; a rule is switched 'off'"
            )
        elif decision and facts.setdefault((head, relation, tail), (decision, place))[0] != decision:
            raise KgLnnError(
                f"{place}: this fact has the opposite decision in {facts[head, relation, tail][1]}"
            )
    accepted, rejected = (
        tuple(fact for fact in facts if facts[fact][0] == kind) for kind in ("accept", "reject")
    )
    return Review(accepted, rejected, rules_off)


def _records(path: PathLike) -> Iterator[tuple[str, dict[str, str]]]:
    name = os.fspath(path)
    rows = rows_of(text_lines(path), None, name)
    for _, (_, cells) in zip(range(_MOST_TITLE_ROWS), rows, strict=False):
        header = [cell.casefold() for cell in cells]
        if "decision" in header and ("rule" in header or set(_FACT_COLUMNS) <= set(header)):
            break
    else:
        raise KgLnnError(f"{name}: a review file needs the header decision, head, relation, tail, rule")
    for column in ("decision", "rule", *_FACT_COLUMNS):
        if header.count(column) > 1:
            raise KgLnnError(f"{name}: two columns are named {column!r}")
    for line, cells in rows:
        if [cell.casefold() for cell in cells] != header:
            row = dict(zip(header, map(from_spreadsheet, cells), strict=False))
            if len(cells) > len(header) and header[-1] in ("rule", *_FACT_COLUMNS):
                raise KgLnnError(
                    f"{name}:{line}: more cells than the header has; put a rule or name with commas in quotes"
                )
            yield f"{name}:{line}", {"decision": "", **row}


def _without_bodies(rules: PathRules, off: Collection[Body]) -> PathRules:
    """Pairs for which the bodies do not hold keep their scores."""
    if not any(body in rules.bodies for body in off):
        return rules
    preds = {
        task: Pred.from_signed(
            pred.intercept, {grade: weight for grade, weight in pred.signed() if grade.body not in off}
        )
        for task, pred in rules.preds.items()
    }
    bodies = {body: statistics for body, statistics in rules.bodies.items() if body not in off}
    supported = any(
        not isinstance(operand, Not) and is_path(operand.body) for operand in preds["fact"].operands
    )
    return replace(
        rules,
        bodies=bodies,
        preds=preds,
        no_rule=rules.no_rule or (None if supported else "its rules are switched off"),
    )


def _squeezed(text: str) -> str:
    return "".join(text.split())
