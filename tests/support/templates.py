"""Random templates, and their meaning worked out by trying every assignment."""

import itertools
from dataclasses import replace

from hypothesis import strategies as st

from kg_lnn import Model
from kg_lnn._graph.names import Vocabulary
from kg_lnn._rules.formulas import branches, expanded, floor, free_variables, rebuilt, shape_problem
from kg_lnn._rules.model import ConfidenceMap, Learned, Rules, Settings, Statistics
from kg_lnn._rules.network import template_in, with_template
from kg_lnn._rules.tree import And, Atom, Definition, Exists, Not, Or, Slot, Use
from .strategies import RELATIONS, TYPES


def generated_score(formula, truths, nodes, bound):
    """The value before the clamp, or None for a tuple that the formula does not generate.

    `truths` maps (head, relation, tail) and (node, type) to a truth.
    """
    if isinstance(formula, Atom):
        first, *rest = (bound[variable] for variable in formula.variables)
        return truths.get((first, formula.predicate, *rest))
    if isinstance(formula, Exists):
        options = itertools.product(nodes, repeat=len(formula.variables))
        extended = ({**bound, **dict(zip(formula.variables, option, strict=True))} for option in options)
        scores = [generated_score(formula.operand, truths, nodes, one) for one in extended]
        return max((score for score in scores if score is not None), default=None)
    if isinstance(formula, Not):
        return 1 - _truth(generated_score(formula.operand, truths, nodes, bound))
    scores = [generated_score(operand, truths, nodes, bound) for operand in formula.operands]
    total = sum(weight * _truth(score) for weight, score in zip(formula.weights, scores, strict=True))
    if isinstance(formula, And):
        return None if None in scores else formula.beta - sum(formula.weights) + total
    return None if all(score is None for score in scores) else 1 - formula.beta + total


def formula_of(rules):
    return expanded(template_in(rules.outputs["fact"]))


def score(rules, truths, nodes, *ends):
    formula, variables = formula_of(rules), template_in(rules.outputs["fact"])[-1].head.variables
    found = generated_score(formula, truths, nodes, dict(zip(variables, ends, strict=True)))
    return floor(formula) if found is None else found


def _truth(score):
    return 0 if score is None else min(1, max(0, score))


_weights = st.integers(30, 160).map(lambda n: n / 97)


@st.composite
def _leaves(draw, variables, negations):
    names = TYPES if len(variables) == 1 else RELATIONS
    atoms = st.builds(Atom, st.sampled_from(names), st.sampled_from([variables, variables[::-1]]))
    if draw(st.booleans()):
        return draw(atoms)
    operands = draw(
        st.lists(atoms | atoms.map(Not) if negations else atoms, min_size=1, max_size=3, unique=True)
    )
    weights = tuple(draw(_weights) for _ in operands)
    return Slot(
        f"S{draw(st.integers(0, 10**6))}",
        variables,
        draw(st.sampled_from([1.0, 1.11])),
        weights,
        tuple(operands),
    )


@st.composite
def _operators(draw, kind, operands):
    weights = tuple(1 + draw(_weights) / 4 for _ in operands)
    return kind(f"{kind.__name__.lower()} 1", min(1 + draw(_weights) / 8, *weights), weights, tuple(operands))


@st.composite
def _joining(draw, first, last, depth, fresh):
    """A formula that generates pairs of the two variables. `fresh` names the others."""
    shape = draw(st.sampled_from(["leaf", "chain", "or", "filter", "cycle"])) if depth else "leaf"
    if shape == "leaf":
        return draw(_leaves((first, last), negations=False))

    def part(a, b):
        return draw(_joining(a, b, depth - 1, fresh))

    middle, other = next(fresh), next(fresh)
    if shape == "or":
        return draw(_operators(Or, [part(first, last), part(first, last)]))
    if shape == "chain":
        return draw(_operators(And, [part(first, middle), part(middle, last)]))
    if shape == "cycle":
        pairs = [(first, middle), (middle, other), (other, last), (middle, last)]
        return draw(_operators(And, [draw(_leaves(pair, negations=False)) for pair in pairs]))
    tests = [(first,), (last,), (first, last), (last, last)]
    test = draw(st.sampled_from(tests).flatmap(lambda variables: _leaves(variables, negations=True)))
    test = draw(st.sampled_from([test, Not(test), Not(part(last, middle)), part(first, middle)]))
    return draw(_operators(And, [test, part(first, last)]))


@st.composite
def template_rules(draw, unary=False):
    fresh = (f"V{i}" for i in itertools.count())
    body, before, universes = draw(_joining("X", "Y", 2, fresh)), (), ()
    extra = draw(st.sampled_from(["", "", "use", "universe"]))
    if extra == "use":
        before = (Definition(Atom("helper", ("X", "Y")), body),)
        body = draw(_operators(Or, [Use("helper", ("Y", "X")), draw(_leaves(("X", "Y"), negations=False))]))
    elif extra == "universe":
        body = Not(body)
        universes = tuple(Atom(TYPES[0], (v,)) for v in free_variables(body) if v in ("X", "Y")[: 2 - unary])
    definitions = (
        *before,
        Definition(Atom("T", ("X",)) if unary else Atom("p", ("X", "Y")), body, universes),
    )
    assert shape_problem(definitions) is None
    numbers = itertools.count()

    def named_apart(node):
        return replace(node, name=f"n{next(numbers)}") if isinstance(node, And | Or | Slot) else node

    definitions = tuple(replace(one, body=rebuilt(one.body, named_apart)) for one in definitions)
    bare = Rules(5, draw(st.booleans()), confidence=ConfidenceMap((-10.0, 10.0), (0.0, 1.0)), alpha=1.0)
    return with_template(
        bare, definitions, [Statistics(2, 1, 1, 1, False)] * len(branches(expanded(definitions)))
    )


def template_models(unary=False):
    """For the relation p or the type T. Confidence is 0 at a score of −10, 0.5 at 0 and 1 at 10."""
    return template_rules(unary).map(
        lambda rules: Model(Learned(Settings(4, 0, ()), Vocabulary(), {"T" if unary else "p": rules}))
    )
