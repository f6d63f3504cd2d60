"""Which inferred facts a run of `enrich` wants, and its summary."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .._errors import KgLnnError
from .._files import PathLike
from .._graph import Graph
from .._inference.given import matched
from .._learn import learn
from .._model import Model
from .._names import TYPE_RELATION, Triple
from .._plan import Plan, best_first, capped, fitting, triple_of
from .._results import Fact
from .._reviewing.review import read_review

CHANGES = ("added", "updated", "retracted")


@dataclass(frozen=True)
class Job:
    """Which facts are wanted, wherever they go."""

    targets: Sequence[str] | None
    min_confidence: float
    review: PathLike | None
    min_mrr: float | None
    max_per_node: int | None
    max_total: int | None
    threads: int | None
    show: int  # changes of each kind that the summary lists

    def __post_init__(self) -> None:
        for name in ("min_confidence", "min_mrr"):
            if not 0 <= (getattr(self, name) or 0) <= 1:
                raise KgLnnError(f"{name} must be between 0 and 1, not {getattr(self, name)}")
        for name in ("max_per_node", "max_total"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise KgLnnError(f"{name} must be at least 1, not {getattr(self, name)}")

    def checked_model(self, graph: Graph, model: Model | None) -> Model:
        model = model or learn(graph, targets=self.targets, review=self.review, threads=self.threads)
        check_quality(model, self.min_mrr, self.targets)
        return model

    def facts(
        self, graph: Graph, model: Model, obstacle: Callable[[Fact], str | None]
    ) -> tuple[list[Fact], Counter[str]]:
        """Also counts the inferred facts that are left out, by reason."""
        inferred = list(
            model.infer(
                graph,
                targets=self.targets,
                min_confidence=self.min_confidence,
                explain=True,
                review=self.review,
                threads=self.threads,
            )
        )
        skipped, accepted, others = Counter[str](), list[Fact](), list[Fact]()
        approved = self._decided(graph, model, read_review(self.review).accepted)
        for fact in inferred:
            if reason := obstacle(fact):
                skipped[reason] += 1
            else:  # A person's word counts for more than labels and caps.
                (accepted if triple_of(fact) in approved else others).append(fact)
        fit = fitting(others, graph._indexed)
        kept = capped(fit, self.max_per_node, self.max_total)
        return accepted + kept, skipped + Counter(unfit=len(others) - len(fit), over_cap=len(fit) - len(kept))

    def rejected(self, graph: Graph, model: Model) -> set[Triple]:
        return self._decided(graph, model, read_review(self.review).rejected)

    def _decided(self, graph: Graph, model: Model, typed: Iterable[Triple]) -> set[Triple]:
        engine = model._engine(graph)
        facts = matched(engine, typed, warn_of_entities=False, warn_of_relations=False)
        return {(head, TYPE_RELATION if name in engine.types else name, tail) for head, name, tail in facts}

    def summary(self, graph: Graph, model: Model, plan: Plan, skipped: Counter[str]) -> dict[str, Any]:
        changed = {
            "added": plan.added,
            "updated": [new.fact for new in plan.updated],
            "retracted": [old.fact for old in plan.retracted],
        }
        by_relation: dict[str, dict[str, int]] = {}
        for change, facts in changed.items():
            for relation, count in Counter(fact.relation for fact in facts).items():
                by_relation.setdefault(relation, dict.fromkeys(CHANGES, 0))[change] = count
        fields = ("head", "relation", "tail", "confidence", "score", "rule")
        return {
            **{change: len(facts) for change, facts in changed.items()},
            "unchanged": len(plan.unchanged),
            "skipped": dict(sorted(skipped.items())),
            "by_relation": dict(sorted(by_relation.items())),
            "examples": {
                change: [
                    {name: getattr(fact, name) for name in fields}
                    | {"head_label": graph.label(fact.head), "tail_label": graph.label(fact.tail)}
                    for fact in best_first(facts)[: max(0, self.show)]
                ]
                for change, facts in changed.items()
            },
            "held_out_mrr": held_out_mrr(model, self.targets),
            "source": {key: value for key, value in graph.stats().items() if not key.startswith("by_")},
        }


def held_out_mrr(model: Model, targets: Iterable[str] | None = None) -> float | None:
    """The mean over the relations that had facts to hide, weighted by their numbers of facts."""
    summary = model.summary()
    judged = [summary[name] for name in model._targets(targets) if summary[name]["held_out_mrr"] is not None]
    facts = sum(entry["facts"] for entry in judged)
    return sum(entry["facts"] * entry["held_out_mrr"] for entry in judged) / facts if facts else None


def check_quality(model: Model, min_mrr: float | None, targets: Iterable[str] | None = None) -> None:
    if not min_mrr:
        return
    mrr = held_out_mrr(model, targets)
    if mrr is None:
        raise KgLnnError(
            f"an MRR of {min_mrr} is required, but the model has no such figure: "
            "it has only templates or stored inverses, or too few facts"
        )
    if mrr < min_mrr:
        raise KgLnnError(
            f"the MRR on hidden facts is {mrr:.3f}, below the required {min_mrr}; nothing was written"
        )
