"""Random theories, and a slow, obvious way to evaluate them."""

import itertools
from dataclasses import replace

from hypothesis import strategies as st

from kg_lnn import Model
from kg_lnn._graph.values import Value
from kg_lnn._learning.calibration import steps_through
from kg_lnn._learning.theories.training import conjunction_of
from kg_lnn._rules.clauses import is_loop, kind_of, match_of, variables_of
from kg_lnn._rules.model import Rules, Statistics
from kg_lnn._rules.network import with_clauses
from kg_lnn._rules.rule_lines import parse_line
from kg_lnn._rules.tree import Compare, Grade, Is, Not, Pred, Same
from kg_lnn._rules.typed_clauses import clause_of
from . import values
from .strategies import RELATIONS, fact_lists, model_of

# ~ stands for any relation. The constants are in every graph of `facts_with_constants`.
_LINKS = [
    "~(X,Y)", "~(Y,X)", "~(X,A), ~(A,Y)", "~(A,X), ~(A,Y)", "~(X,A), ~(Y,A)", "~(X,A), ~(B,A), ~(B,Y)",
    "~(X,A), ~(A,Y), S(A)", "~(X,A), ~(Y,A), ~(A,_)", "~(X,A), ~(A,Y), ~(A,b)", "at least 2 (~(X,A), ~(Y,A))",
]  # fmt: skip
_ON_X = ["~(X,_)", "~(_,X)", "S(X)", "~(X,b)", "~(a,X)", "~(X,X)", "~(X,C), ~(C,_)", "at least 2 ~(X,_)"]
_MORE = [
    *_ON_X, "T(Y)", "~(_,Y)", "~(Y,a)", "~(Y,X)", "~(X,D), ~(D,Y)", "at least 2 (~(E,X), ~(E,Y))", "not T(X)",
    "not ~(X,_)", "not ~(_,Y)", "not ~(X,Y)", "not ~(Y,b)", "not (~(X,F), ~(F,Y))",
]  # fmt: skip


def clause(text):
    return clause_of(parse_line(text), lambda name, _: name, lambda variable, name: Is(variable, name, name))


@st.composite
def clause_texts(draw):
    start = draw(
        st.one_of(
            *[st.sampled_from(_LINKS).map("p(X,Y) <- {}".format)] * 3,
            st.sampled_from(_ON_X).map("p(X,Y) <- X = Y, {}".format),
            st.sampled_from([*_ON_X, *_LINKS[:4]]).map("p(X,@) <- {}".format),
            st.sampled_from(["~(Y,_)", "T(Y)", "~(b,Y)", "~(X,A), ~(A,Y)"]).map("p(@,Y) <- {}".format),
        )
    )
    text = ", ".join([start, *draw(st.lists(st.sampled_from(_MORE), max_size=2, unique=True))])
    if "@" in text:
        text = text.replace("Y" if "X,@" in text else "X", "@").replace("@", "c")
    first, *rest = text.split("~")
    return first + "".join(draw(st.sampled_from(RELATIONS)) + piece for piece in rest)


def theory_model(texts, ranked_by=None):
    """The nth clause has the weight 2ⁿ / 8, so a score tells which hold. Confidence rises by 0.1 for each 1/8.

    It has the rankings of the model `ranked_by`, if that is given.
    """
    clauses = tuple(conjunction_of(clause(text)) for text in texts)
    fact = Pred(1.0, tuple(2**i / 8 for i in range(len(texts))), tuple(map(Grade, clauses)))
    learned, head = (ranked_by or model_of({}))._learned, parse_line(texts[0]).head.predicate
    bare = learned.relations["p"] if ranked_by else Rules(5, kind=kind_of(clause(texts[0])))
    counts = [Statistics(9, 3 - i, 1, 1, False) for i in range(len(texts))]
    rules = replace(
        with_clauses(bare, fact, counts, [1.5] * len(texts)),
        confidence=steps_through([n / 8 for n in range(1, 8)], [round(0.2 + n / 10, 1) for n in range(1, 8)]),
    )
    return Model(
        replace(learned, relations={head: rules}, settings=replace(learned.settings, rule_set="short"))
    )


theory_models = st.lists(
    clause_texts(), min_size=1, max_size=3, unique_by=lambda t: frozenset(clause(t))
).map(theory_model)


def models_on_values(kind):
    return st.lists(
        values.clause_texts(kind), min_size=1, max_size=3, unique_by=lambda t: frozenset(clause(t))
    ).map(theory_model)


facts_with_constants = fact_lists.map(lambda facts: [*facts, ("a", "q", "b"), ("b", "r", "c")])


def groundings(facts, types, match, head, tail):
    """Tries every node for every variable. A fact whose tail is a `Value` is a node's value."""
    ends = {node for fact in facts for node in fact[::2]} | {node for node, _ in types} | {head, tail}
    nodes = sorted(node for node in ends if not isinstance(node, Value))
    variables = {v for part in match.parts for v in variables_of(part)}
    own, count = sorted(variables - {"X", "Y"}), 0
    for chosen in itertools.product(nodes, repeat=len(own)):
        node = {"X": head, "Y": tail, **dict(zip(own, chosen, strict=True))}
        named = [v for v in variables if v[0] != "_"]
        count += all(_is_true(facts, types, part, node) for part in match.parts) and all(
            node[a] != node[b] or {a, b} == {"X", "Y"} for a, b in itertools.combinations(named, 2)
        )
    return count


def _is_true(facts, types, part, node):
    if isinstance(part, Same):
        return node["X"] == node["Y"]
    if isinstance(part, Is):
        return node[part.variable] == getattr(part.node, "value", part.node)
    if isinstance(part, Compare):
        sides = [
            [t.native() for h, r, t in facts if (h, r) == (node[v], name)]
            for name, v in zip(part.properties, part.variables, strict=False)
        ]
        sides += [[node["Y"].native()]] if part.gives_value else []
        return any(values.passes(part, things) for things in itertools.product(*sides))
    first, *rest = (node[v] for v in part.variables)
    return (first, part.predicate, *rest) in facts if rest else (first, part.predicate) in types


def literal_truths(facts, types, literals, head, tail):
    return [
        (groundings(facts, types, match_of(one), head, tail) >= match_of(one).least) != isinstance(one, Not)
        for one in literals
    ]


def holds(facts, types, literals, head, tail):
    return (head == tail) == is_loop(literals) and all(literal_truths(facts, types, literals, head, tail))


def theory_clauses(output):
    return [grade.body for grade in output.operands]


def score(facts, types, theory, head, tail):
    held = (holds(facts, types, one.literals, head, tail) for one in theory_clauses(theory))
    return 1 - theory.beta + sum(weight for weight, true in zip(theory.weights, held, strict=True) if true)
