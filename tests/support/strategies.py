"""Small random graphs and models."""

from dataclasses import fields, is_dataclass, replace

from hypothesis import strategies as st

from kg_lnn import Model
from kg_lnn._graph.names import Vocabulary
from kg_lnn._rules.model import TASKS, ConfidenceMap, Learned, Odds, Rules, Settings, Statistics
from kg_lnn._rules.tree import Atom, Edges, Grade, Pred, chain_of
from kg_lnn.connectors import read

NODES, RELATIONS, TYPES = list("abcdef"), list("pqr"), ["S", "T"]
nodes, relations = st.sampled_from(NODES), st.sampled_from(RELATIONS)

# Few nodes, so self-loops and repeated edges are common. Each relation has an edge.
fact_lists = st.builds(
    lambda first, rest: [*first, *rest],
    st.tuples(*(st.tuples(nodes, st.just(relation), nodes) for relation in RELATIONS)),
    st.lists(st.tuples(nodes, relations, nodes), min_size=4, max_size=30),
)
type_sets = st.sets(st.tuples(nodes, st.sampled_from(TYPES)), max_size=6)
step_lists = st.lists(st.tuples(relations, st.booleans()), max_size=4)

_ends = st.sampled_from("XY")
_bodies = st.one_of(
    step_lists.map(chain_of),
    st.lists(st.tuples(relations, st.booleans()), min_size=1, max_size=2).map(chain_of),
    st.builds(Atom, relations, st.sampled_from([("X", "_"), ("_", "X"), ("Y", "_"), ("_", "Y")])),
    st.builds(Atom, st.sampled_from(TYPES), st.tuples(_ends)),
    st.builds(Edges, _ends),
)
_weights = st.integers(-200, 400).filter(bool).map(lambda n: n / 97)
_signed = st.dictionaries(
    st.builds(Grade, _bodies, st.sampled_from([None, None, 3, 60])), _weights, min_size=2, max_size=8
)


def changed(part, change):
    """A copy of any part of a model, in which each part that `change` returns something for is replaced by that."""
    if (new := change(part)) is not None:
        return new
    if is_dataclass(part) and not isinstance(part, type):
        return replace(
            part, **{field.name: changed(getattr(part, field.name), change) for field in fields(part)}
        )
    if isinstance(part, dict):
        return {changed(key, change): changed(value, change) for key, value in part.items()}
    return tuple(changed(one, change) for one in part) if isinstance(part, tuple) else part


def graph_of(facts, types=()):
    return read([*map(tuple, facts), *((node, "rdf:type", name) for node, name in types)])


def model_of(signed, *, relation="p", intercept=-1.0, self_loops=False):
    """Confidence is 0 at a score of −10, 0.5 at 0 and 1 at 10."""
    bodies = {grade.body: Statistics(2, 1, 1, 1, False) for grade in signed}
    in_file_order = {grade: signed[grade] for body in bodies for grade in signed if grade.body == body}
    rules = Rules(
        facts=5,
        self_loops=self_loops,
        bodies=bodies,
        outputs={
            task: Pred.from_signed(
                intercept, {g: w for g, w in in_file_order.items() if task != "fact" or not g.damped}
            )
            for task in TASKS
        },
        ranking_odds=Odds(-2.0, 0.5),
        confidence=ConfidenceMap((-10.0, 10.0), (0.0, 1.0)),
    )
    return Model(Learned(Settings(4, 0, (), rule_set="wide"), Vocabulary(), {relation: rules}))


models = st.builds(model_of, _signed, intercept=st.sampled_from([-1.003, 0.251]), self_loops=st.booleans())
_damped = st.dictionaries(
    st.builds(Grade, step_lists.map(chain_of), st.sampled_from([3, 1000]), st.just(True)),
    _weights,
    min_size=1,
    max_size=4,
)
damped_models = st.builds(lambda plain, damped: model_of(plain | damped), _signed, _damped)
