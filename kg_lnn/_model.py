"""The model as callers see it. Heavy imports wait until a graph is involved."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ._errors import KgLnnError
from ._files import PathLike
from ._learned import Learned, predicates_in
from ._model_file import load_model, save_model
from ._names import Directory, Node, Triple, as_names
from ._printing import list_rules
from ._results import Answer, Fact, Rule

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

    from ._graph import Graph
    from ._inference.engine import Engine

DEFAULT_MIN_CONFIDENCE = 0.5


class Model:
    """Weighted rules for some relations. It applies to any graph with the same relation names.

    Get one from `kg_lnn.learn` or `kg_lnn.load`. A relation or entity may be given by its name, label,
    prefixed name or local name. One that is unknown or ambiguous raises `KgLnnError`.
    """

    def __init__(self, _learned: Learned) -> None:
        self._learned = _learned
        self._directory = Directory("relation", _learned.relations, _learned.vocabulary)
        self._last_engine: Engine | None = None

    def rules(self, target: str | None = None) -> list[Rule]:
        """The rules of one relation, or of each in turn, the most telling first."""
        return [
            rule
            for relation in self._targets(target)
            for rule in list_rules(relation, self._learned.relations[relation], self._shown)
        ]

    def summary(self) -> dict[str, dict[str, Any]]:
        """For each relation: its `facts`, its `held_out_mrr`, and under `no_rule` why it has none."""
        return {
            name: {
                "facts": rules.facts,
                "held_out_mrr": rules.quality and rules.quality.mrr,
                "no_rule": rules.no_rule,
            }
            for name, rules in self._learned.relations.items()
        }

    def predict(
        self,
        graph: Graph | HeteroData,
        *,
        relation: str,
        head: Node | None = None,
        tail: Node | None = None,
        top: int = 10,
    ) -> list[Answer]:
        """The best tails for `head`, or the best heads for `tail`, that the graph does not hold yet."""
        start = tail if head is None else head
        if start is None or (head is not None and tail is not None):
            raise KgLnnError("give either head or tail")
        if top < 1:
            raise KgLnnError(f"top must be at least 1, not {top}")
        return self._engine(graph).predict(
            self._directory.require(relation), start, from_tail=head is None, top=top
        )

    def infer(
        self,
        graph: Graph | HeteroData,
        *,
        targets: str | Iterable[str] | None = None,
        min_confidence: float = DEFAULT_MIN_CONFIDENCE,
        explain: bool = False,
        threads: int | None = None,
    ) -> Iterator[Fact]:
        """Streams the new facts, by relation, then head, then falling score."""
        _check_confidence(min_confidence)
        return self._engine(graph).infer(self._targets(targets), min_confidence, threads)

    def score(
        self, graph: Graph | HeteroData, facts: Iterable[Triple | Fact], *, threads: int | None = None
    ) -> list[Fact]:
        """Scores the facts in the order given. One that the graph holds is scored with itself hidden."""
        from ._inference.scoring import score_facts

        return score_facts(self._engine(graph), facts, threads)

    def evaluate(
        self,
        graph: Graph | HeteroData,
        test: Iterable[Triple | Fact],
        *,
        known: Iterable[Triple | Fact] = (),
        threads: int | None = None,
    ) -> dict[str, Any]:
        """Ranks each test fact's head and tail among all entities, and checks `infer` against the test facts.

        Facts of the graph, of `test` and of `known` are filtered out of each ranking.
        """
        from ._inference.evaluation import evaluate

        return evaluate(self._engine(graph), test, known, threads)

    def export(
        self,
        format: str,
        *,
        targets: str | Iterable[str] | None = None,
        form: str | None = None,
        min_confidence: float = DEFAULT_MIN_CONFIDENCE,
        rule: int | None = None,
        from_node: bool = False,
    ) -> str:
        """The rules as text that another system runs.

        Args:
            format: "cypher", "sparql", "shacl", "datalog" or "anyburl".
            targets: The relations to export. By default, all.
            form: For a query, "select" (the default), "construct" or "update".
            min_confidence: A query leaves out the facts below this.
            rule: Only this rule of the one target, counted from 1 in the order of `rules`.
            from_node: The query starts from one head, which is given when it is run.
        """
        from ._export import export

        _check_confidence(min_confidence)
        return export(self._learned, format, self._targets(targets), form, min_confidence, rule, from_node)

    def save(self, path: PathLike) -> None:
        """Writes the JSON model file. If that fails, an earlier file stays as it was."""
        save_model(self._learned, path)

    def __repr__(self) -> str:
        return f"<Model: {len(self._learned.relations):,} relations>"

    def __reduce__(self) -> tuple[type[Model], tuple[Learned]]:
        return Model, (self._learned,)

    @cached_property
    def _shown(self) -> dict[str, str]:
        return self._learned.vocabulary.short_names(predicates_in(self._learned.relations))

    def _targets(self, targets: str | Iterable[str] | None) -> list[str]:
        if targets is None:
            return list(self._learned.relations)
        return list(dict.fromkeys(self._directory.require(name) for name in as_names(targets)))

    def _engine(self, graph: Graph | HeteroData) -> Engine:
        """Keeps the last graph's engine, so that a run of queries binds the rules once."""
        from ._graph import indexed
        from ._inference.engine import Engine

        source, engine = indexed(graph), self._last_engine
        if engine is None or engine.source is not source:
            engine = Engine(self._learned, source)
            engine.check_fit()
            self._last_engine = engine
        return engine


def _check_confidence(value: float) -> None:
    if not 0 <= value <= 1:
        raise KgLnnError(f"min_confidence must be between 0 and 1, not {value}")


def load(path: PathLike) -> Model:
    """Reads a model file.

    Raises:
        KgLnnError: The file is missing, damaged, or from a newer release.
    """
    return Model(load_model(path))
