"""Puts clauses, or a template's branches, under a target's outputs, and reads them back."""

from collections.abc import Sequence
from dataclasses import replace

from .formulas import atoms_in, branches, comparisons_in, expanded, floor
from .model import DEFAULT_MIN_CONFIDENCE, RESTATING_SHARE, Rules, Statistics, Task
from .tree import Body, Branch, ClassHead, Clause, Definition, Grade, Or, Pred, RelationHead

# A ranking's weight for each unit of a clause's, if the clause is confident and sees what the ranking's paths cannot.
_DECISIVE = 100


def with_clauses(rules: Rules, fact: Pred, counts: Sequence[Statistics], factors: Sequence[float]) -> Rules:
    """The rules with an output for facts over clauses, each of which adds its factor × its weight to the rankings."""
    ranked = set(map(_predicates, rules.bodies))

    def is_decisive(clause: Clause, confidence: float) -> bool:
        """Paths see no test on values, and no path that restates the relation."""
        if any(comparisons_in(clause)) and confidence >= DEFAULT_MIN_CONFIDENCE:
            return True
        return (
            len(clause.literals) == 1 and confidence >= RESTATING_SHARE and _predicates(clause) not in ranked
        )

    clauses = [grade.body for grade, _ in fact.signed() if isinstance(grade.body, Clause)]
    added = tuple(
        round(weight * (_DECISIVE if is_decisive(clause, own.confidence) else factor), 8)
        for clause, weight, own, factor in zip(clauses, fact.weights, counts, factors, strict=True)
    )
    outputs: dict[Task, Pred] = {
        task: Pred(own.beta, added + own.weights, fact.operands + own.operands)
        for task, own in rules.outputs.items()
    }
    bodies: dict[Body, Statistics] = dict(zip(clauses, counts, strict=True))
    return replace(rules, bodies={**bodies, **rules.bodies}, outputs=outputs | {"fact": fact})


def with_template(rules: Rules, definitions: tuple[Definition, ...], counts: Sequence[Statistics]) -> Rules:
    """The rules with the template's outermost OR as their output for facts. Any other formula is its one operand."""
    own, formula = branches_of(definitions), expanded(definitions)
    weights = tuple(weight for weight, _ in branches(formula))
    bodies: dict[Body, Statistics] = dict(zip(own, counts, strict=True))
    return replace(
        rules,
        bodies={**bodies, **rules.bodies},
        outputs={**rules.outputs, "fact": Pred(1 - floor(formula), weights, tuple(map(Grade, own)))},
        kind=RelationHead if definitions[-1].head.variables[1:] else ClassHead,
    )


def branches_of(definitions: tuple[Definition, ...]) -> list[Branch]:
    formula = expanded(definitions)
    return [Branch(i, part, part is formula, definitions) for i, (_, part) in enumerate(branches(formula))]


def template_in(output: Pred) -> tuple[Definition, ...]:
    """The definitions of its branches, if it has any, with the output's own weights in their outermost OR."""
    weights = {grade.body: weight for grade, weight in output.signed() if isinstance(grade.body, Branch)}
    if not weights:
        return ()
    *before, last = next(iter(weights)).definitions
    if isinstance(last.body, Or) and not any(one.is_whole for one in weights):
        operands = tuple(last.body.operands[one.number] for one in weights)
        last = replace(last, body=Or(last.body.name, output.beta, tuple(weights.values()), operands))
    return *before, last


def _predicates(body: Body) -> tuple[str, ...]:
    return tuple(atom.predicate for atom in atoms_in(body))
