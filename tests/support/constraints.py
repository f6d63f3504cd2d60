"""Random constraints, and a slow, obvious way to check them."""

from dataclasses import replace

from hypothesis import strategies as st

from kg_lnn import Model
from kg_lnn._rules.model import Evidence
from kg_lnn._rules.typed_constraints import constraint_of
from .strategies import type_sets
from .theories import facts_with_constants

TEXTS = [
    "false <- p(X,Y), p(X,A)",
    "false <- p(X,Y), p(A,Y)",
    "false <- p(X,X)",
    "false <- p(X,Y), p(Y,X)",
    "false <- p(X,Y), q(X,Y)",
    "false <- at least 2 (p(X,Y) or q(X,Y) or r(X,Y))",
    "false <- q(X,Y), q(X,A)",
    "false <- p(X,_), not S(X), not T(X)",
    "false <- p(_,Y), not S(Y)",
    "false <- S(X), T(X)",
    "false <- at least 3 (p(X,A))",
    "false <- at least 3 (p(A,Y))",
    "false <- at least 2 (p(X,A), S(A))",
    "false <- at least 3 (p(A,Y), S(A))",
    "undirected p(X,Y)",
    "undirected q(X,Y)",
]
text_lists = st.lists(
    st.sampled_from([*TEXTS, *TEXTS[:2], *TEXTS[-2:]]), min_size=1, max_size=3, unique=True
).filter(lambda texts: not {TEXTS[3], TEXTS[-2]} <= set(texts))
exportable_texts = text_lists.filter(
    lambda texts: TEXTS[-2] not in texts or set(texts).isdisjoint(TEXTS[-6:-2])
)


# With few facts of p, most proposals are left to their rivals.
sparse_facts = facts_with_constants.map(lambda facts: [*facts[:3], *(f for f in facts[3:] if f[1] != "p")])
some_types = type_sets.map(lambda types: {*types, ("a", "S"), ("b", "S")})


def constrained(model, texts, prefix=""):
    found = {
        constraint_of(text, "test", lambda name, _: prefix + name): Evidence("given", 9, 0) for text in texts
    }
    return Model(replace(model._learned, constraints=found))


def both_ways(facts, constraints):
    undirected = {one.predicates[0] for one in constraints if one.kind == "undirected"}
    return {*facts, *(fact[::-1] for fact in facts if fact[1] in undirected)}


def breaks(constraint, fact, others):
    """Whether a fact breaks it, alone or with any of the others. A class is the fact (node, "rdf:type", class)."""
    (h, r, t), (first, *rest), kind = fact, constraint.predicates, constraint.kind
    others = others - {fact}
    if kind == "disjoint":
        names = constraint.predicates
        return r == "rdf:type" and t in names and any((h, r, other) in others for other in names)
    if kind == "exclusive":
        return r in constraint.predicates and any((h, other, t) in others for other in constraint.predicates)

    def is_over(own, ends):
        counted = [node for node in (own, *ends) if all((node, "rdf:type", name) in others for name in rest)]
        return own in counted and len(counted) > constraint.most

    return (
        r == first
        and {
            "one tail": is_over(t, [other[2] for other in others if other[:2] == (h, r)]),
            "one head": is_over(h, [other[0] for other in others if other[1:] == (r, t)]),
            "irreflexive": h == t,
            "asymmetric": (t, r, h) in others,
            "domain": not any((h, "rdf:type", name) in others for name in rest),
            "range": not any((t, "rdf:type", name) in others for name in rest),
            "undirected": False,
        }[kind]
    )


def conflicts(constraints, fact, others):
    whole = both_ways({fact, *others}, constraints)
    return any(breaks(one, own, whole) for one in constraints for own in both_ways({fact}, constraints))
