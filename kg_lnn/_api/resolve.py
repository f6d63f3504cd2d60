"""The entry to finding duplicates."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option
from kg_lnn._graph.names import Node
from kg_lnn._inference.results import Duplicate, Duplicates
from kg_lnn._review.decisions import GivenReview, Review, read_review
from kg_lnn._rules.model import LONGEST_PATH, CutOffs, Learned, Settings
from .model import Model

if TYPE_CHECKING:
    from .model import AnyGraph


class Resolution(Duplicates):
    """Pairs of duplicates, by cluster. `model` has the rules that found them, unless they are relations."""

    def __init__(self, pairs: Iterable[Duplicate], model: Model | None) -> None:
        super().__init__(pairs)
        self.model = model

    @property
    def clusters(self) -> list[list[Node]]:
        """The members of each, in the order of their numbers."""
        members: dict[int, dict[Node, None]] = {}
        for pair in self:
            members.setdefault(pair.cluster, {}).update({pair.head: None, pair.tail: None})
        return list(map(list, members.values()))


def resolve(
    graph: AnyGraph,
    model: Model | None = None,
    *,
    relations: bool = False,
    across: str | None = None,
    review: GivenReview = None,
    exclude: str | Iterable[str] = (),
    min_probability: float | None = None,
    precision: float | None = None,
    threads: int | None = None,
) -> Resolution:
    """Finds the nodes that are one thing. It needs no labels, and no links.

    Args:
        model: The `model` of an earlier result, or one learned for `same_as`. By default, one is learned now.
        relations: Find the relations that are synonyms or inverses instead.
        across: A property that names each node's source, if no source has a thing twice. By default it is looked for.
        review: A review file. Its accepted pairs are joined and its rejected ones kept apart. Without a `model`, both
            are also labels to learn from.
        exclude: Relations and properties to ignore altogether.
        min_probability: Pairs that are less likely to be one are left out. By default 0.6.
        precision: Only the pairs that the sample in `review` shows to be this precise, as in `Model.infer`.

    Raises:
        KgLnnError: The graph has no values to compare, or the model is not for duplicates.
    """
    from kg_lnn._graph.merging import is_same_link
    from kg_lnn._learning.heads import excluded_names
    from kg_lnn._learning.synonyms import find_synonyms
    from kg_lnn._review.duplicates import numbered
    from .graph import indexed

    decisions, least = read_review(review), CutOffs.given(None, min_probability)
    check_request(model, across, exclude, precision)
    if relations:
        if model or across:
            raise KgLnnError("relations are compared without a model, and across no sources")
        found = find_synonyms(
            (source := indexed(graph)).without(excluded_names(source, exclude)),
            least.probability,
            decisions.accepted,
            decisions.rejected,
        )
        return Resolution(numbered(found, {}), None)
    model = model or matcher(graph, decisions, exclude, across)
    targets = identities_of(model)
    facts = model.infer(
        graph,
        targets=targets,
        min_probability=min_probability,
        explain=True,
        review=decisions,
        precision=precision,
        threads=threads,
    )
    engine = model._engine(graph)
    nodes, known = engine.graph.entities, engine.graph.edges[is_same_link(engine.graph), 1:].tolist()
    return Resolution(numbered(facts, engine.labels, [(nodes[a], nodes[b]) for a, b in known]), model)


def check_request(model: Model | None, across: str | None, exclude: object, precision: float | None) -> None:
    if model and (across or exclude):
        raise KgLnnError(
            f"{option('across')} and {option('exclude')} are for learning; a model keeps its own"
        )
    if precision is not None and not model:
        raise KgLnnError(
            f"a precision needs the model that the sample was drawn from: give {option('model')}"
        )


def identities_of(model: Model) -> list[str]:
    targets = [name for name, rules in model._learned.relations.items() if rules.matches]
    if not targets:
        raise KgLnnError(
            f"the model has no rules for duplicates; learn it with {option('targets', 'same_as')}"
        )
    return targets


def matcher(graph: AnyGraph, review: Review, exclude: str | Iterable[str], across: str | None) -> Model:
    """A model for the graph's duplicates, which keeps the indexes that learning built."""
    from kg_lnn._graph.concealing import concealing
    from kg_lnn._learning.constraints.finding import find_constraints
    from kg_lnn._learning.graded.matcher import matcher_for
    from kg_lnn._learning.heads import excluded_names
    from .graph import indexed

    given = indexed(graph)
    source = concealing(given, excluded := excluded_names(given, exclude))
    constraints, walked = find_constraints(source, source.without(excluded), True, (), review.rules_off)
    base = Learned(
        Settings(LONGEST_PATH, 0, excluded), source.vocabulary, {}, source.origin, constraints=constraints
    )
    engine = matcher_for(
        source,
        walked,
        base,
        review.accepted,
        review.rejected,
        across and walked.property_directory.require(across),
    )
    model = Model(engine.learned)
    model._last_engine = given, engine
    return model
