"""The model as callers see it. Heavy imports wait until a graph is involved."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

from ._errors import KgLnnError
from ._files import PathLike
from ._learned import Learned, PathRules
from ._model_file import load_model, save_model
from ._names import TYPE_RELATIONS, Directory, Node, Triple, as_names
from ._notebook import html_table
from ._printing import list_rules
from ._results import Answer, Explanation, Fact, Rule, RuleList
from ._threads import thread_count

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData

    from ._graph import Graph
    from ._inference.engine import Engine
    from ._reviewing.review import Review

    AnyGraph: TypeAlias = Graph | HeteroData | Data

DEFAULT_MIN_CONFIDENCE = 0.6
FACTS_IN_REPORT = 2000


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
        learned = self._learned
        return RuleList(
            rule
            for name in self._targets(target)
            for rule in list_rules(name, learned.relations[name], learned.shown)
        )

    def summary(self) -> dict[str, dict[str, Any]]:
        """For each relation: its `facts`, its `held_out_mrr`, and under `no_rule` why it has none."""
        return {
            name: {
                "facts": rules.facts,
                "held_out_mrr": rules.quality.mrr if isinstance(rules, PathRules) and rules.quality else None,
                "no_rule": rules.no_rule,
            }
            for name, rules in self._learned.relations.items()
        }

    def predict(
        self,
        graph: AnyGraph,
        *,
        relation: str,
        head: Node | None = None,
        tail: Node | None = None,
        top: int = 10,
        explain: bool = False,
    ) -> list[Answer]:
        """The best tails for `head`, or the best heads for `tail`, that the graph does not hold yet.

        With `explain`, each answer has its best rule and one path.
        """
        start, engine = tail if head is None else head, self._engine(graph)
        if start is None or (head is not None and tail is not None):
            raise KgLnnError("give either head or tail")
        if top < 1:
            raise KgLnnError(f"top must be at least 1, not {top}")
        target = self._directory.require(start if relation in TYPE_RELATIONS else relation)
        if target in engine.types and (head is not None or relation not in TYPE_RELATIONS):
            raise KgLnnError(f"{target!r} is a type: ask with the relation rdf:type and the tail {target!r}")
        return engine.predict(target, start, from_tail=head is None, top=top, explain=explain)

    def infer(
        self,
        graph: AnyGraph,
        *,
        targets: str | Iterable[str] | None = None,
        min_confidence: float = DEFAULT_MIN_CONFIDENCE,
        explain: bool = False,
        review: PathLike | None = None,
        threads: int | None = None,
        ray: str | None = None,
    ) -> Iterator[Fact]:
        """Streams the new facts, by relation, then head, then falling score.

        Args:
            explain: Give each fact its best rule and one path.
            review: A review file. Its rejected facts are left out, its accepted ones are given whatever
                their confidence, and its switched-off rules are not used.
            ray: The address of a Ray cluster to spread the relations over.
        """
        from ._inference.stream import infer

        _check_confidence(min_confidence)
        engine, decisions = self._reviewed(graph, review)
        return infer(
            engine, self._targets(targets), min_confidence, decisions, explain, thread_count(threads), ray
        )

    def score(
        self, graph: AnyGraph, facts: Iterable[Triple | Fact] | None = None, *, threads: int | None = None
    ) -> list[Fact]:
        """Scores the facts in the order given. One that the graph holds is scored with itself hidden.

        Without `facts`, it scores the graph's own, and lists the least supported first.
        """
        from ._inference.scoring import least_supported, score_facts

        engine, workers = self._engine(graph), thread_count(threads)
        return least_supported(engine, workers) if facts is None else score_facts(engine, facts, workers)

    def explain(self, graph: AnyGraph, fact: Triple | Fact, *, paths: int = 3) -> Explanation:
        """Splits a fact's score into the bias and each rule's contribution, with up to `paths` paths for each."""
        from ._inference.scoring import explain_fact

        if not 1 <= paths <= 10_000:
            raise KgLnnError(f"paths must be between 1 and 10,000, not {paths}")
        return explain_fact(self._engine(graph), fact, paths)

    def report(
        self,
        graph: AnyGraph,
        path: PathLike,
        *,
        targets: str | Iterable[str] | None = None,
        min_confidence: float = DEFAULT_MIN_CONFIDENCE,
        top: int = FACTS_IN_REPORT,
        test: Iterable[Triple | Fact] = (),
        review: PathLike | None = None,
        threads: int | None = None,
    ) -> None:
        """Writes one HTML page for reviewing the rules and the inferred facts.

        Args:
            top: The most facts to show. Each relation gives its most confident ones in turn.
            test: True facts that the graph lacks, to measure precision and recall on.
            review: A review file whose decisions the page starts with.
        """
        from ._reviewing.report import write_report
        from ._reviewing.review import read_review

        _check_confidence(min_confidence)
        if top < 1:
            raise KgLnnError(f"top must be at least 1, not {top}")
        engine, relations = self._engine(graph), self._targets(targets)
        write_report(
            engine,
            path,
            relations,
            min_confidence,
            top,
            list(test),
            read_review(review),
            thread_count(threads),
        )

    def evaluate(
        self,
        graph: AnyGraph,
        test: Iterable[Triple | Fact],
        *,
        known: Iterable[Triple | Fact] = (),
        threads: int | None = None,
    ) -> dict[str, Any]:
        """Ranks each test fact's head and tail among all entities, and checks `infer` against the test facts.

        Facts of the graph, of `test` and of `known` are filtered out of each ranking.
        """
        from ._inference.evaluation import evaluate

        return evaluate(self._engine(graph), test, known, thread_count(threads))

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
        from ._export.dispatch import export

        _check_confidence(min_confidence)
        return export(self._learned, format, self._targets(targets), form, min_confidence, rule, from_node)

    def save(self, path: PathLike) -> None:
        """Writes the JSON model file. If that fails, an earlier file stays as it was."""
        save_model(self._learned, path)

    def __repr__(self) -> str:
        return f"<Model: {len(self._learned.relations):,} relations>"

    def __reduce__(self) -> tuple[type[Model], tuple[Learned]]:
        return Model, (self._learned,)

    def _repr_html_(self) -> str:
        rows = (
            [
                self._learned.shown[name],
                entry["facts"],
                entry["held_out_mrr"],
                entry["no_rule"] or self.rules(name)[0].text,
            ]
            for name, entry in self.summary().items()
        )
        return html_table("kg-lnn model", ["relation", "facts", "held-out MRR", "best rule"], rows)

    def _reviewed(self, graph: AnyGraph, review: PathLike | None) -> tuple[Engine, Review]:
        from ._inference.engine import Engine
        from ._reviewing.review import read_review

        decisions, engine = read_review(review), self._engine(graph)
        if decisions.rules_off:
            engine = Engine(decisions.applied_to(self._learned, warn=True), engine.source, engine.graph)
        return engine, decisions

    def _targets(self, targets: str | Iterable[str] | None) -> list[str]:
        if targets is None:
            return list(self._learned.relations)
        return list(dict.fromkeys(self._directory.require(name) for name in as_names(targets)))

    def _engine(self, graph: AnyGraph) -> Engine:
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
