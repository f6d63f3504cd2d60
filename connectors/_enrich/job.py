"""Which inferred facts a run of `enrich` wants, and its summary."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from kg_lnn._api.graph import Graph
from kg_lnn._api.learn import learn
from kg_lnn._api.model import Model
from kg_lnn._base.device_names import means_gpu
from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.names import Triple
from kg_lnn._inference.results import Fact, Support, Yield
from kg_lnn._review.decisions import Review
from kg_lnn._rules.listing import mean_mrr
from kg_lnn._rules.model import count_passes
from kg_lnn.connectors._changes import Plan, triple_of
from .plan import best_first, capped, fitting

CHANGES = ("added", "updated", "retracted")


class Wanted(NamedTuple):
    facts: list[Fact]
    skipped: Counter[str]  # the inferred facts that are left out, by reason
    support: Support | None
    yields: dict[str, Yield]


@dataclass(frozen=True)
class EnrichJob:
    """Which facts are wanted, wherever they go."""

    targets: Sequence[str] | None
    min_confidence: float | None
    review: Review
    min_mrr: float | None
    max_per_node: int | None
    max_total: int | None
    threads: int | None
    show: int  # changes of each kind that the summary lists
    constraints: bool = True
    passes: int | str = 1
    precision: float | None = None
    device: str = "auto"
    min_probability: float | None = None
    missing: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        count_passes(self.passes)
        means_gpu(self.device)
        for name in ("min_confidence", "min_probability", "min_mrr"):
            if not 0 <= (getattr(self, name) or 0) <= 1:
                raise KgLnnError(f"{name} must be between 0 and 1, not {getattr(self, name)}")
        for name in ("max_per_node", "max_total"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise KgLnnError(f"{name} must be at least 1, not {getattr(self, name)}")

    def checked_model(self, graph: Graph, model: Model | None) -> Model:
        if self.precision is not None and model is None:
            raise KgLnnError("a precision needs the model that the sample was drawn from")
        model = model or learn(
            graph,
            targets=self.targets,
            review=self.review,
            threads=self.threads,
            constraints=self.constraints,
            device=self.device,
        )
        check_quality(model, self.min_mrr, self.targets)
        return model

    def facts(self, graph: Graph, model: Model, obstacle: Callable[[Fact], str | None]) -> Wanted:
        inferred = model.infer(
            graph,
            targets=self.targets,
            min_confidence=self.min_confidence,
            min_probability=self.min_probability,
            missing=self.missing,
            explain=True,
            review=self.review,
            threads=self.threads,
            constraints=self.constraints,
            passes=self.passes,
            precision=self.precision,
            device=self.device,
        )
        skipped, accepted, others = Counter[str](), list[Fact](), list[Fact]()
        approved = self._decided(graph, model, self.review.accepted)
        for fact in inferred:
            if reason := obstacle(fact):
                skipped[reason] += 1
            else:  # A person's word counts for more than labels and caps.
                (accepted if triple_of(fact) in approved else others).append(fact)
        fit = fitting(others, graph._indexed)
        kept = capped(fit, self.max_per_node, self.max_total)
        skipped += Counter(
            constraint=inferred.withheld, unfit=len(others) - len(fit), over_cap=len(fit) - len(kept)
        )
        return Wanted(accepted + kept, skipped, inferred.support, inferred.by_relation)

    def rejected(self, graph: Graph, model: Model) -> set[Triple]:
        return self._decided(graph, model, self.review.rejected)

    def _decided(self, graph: Graph, model: Model, typed: Iterable[Triple]) -> set[Triple]:
        return set(model._engine(graph).matched(typed, entities=False, relations=False))

    def summary(self, graph: Graph, model: Model, plan: Plan, wanted: Wanted) -> dict[str, Any]:
        changed = {
            "added": plan.added,
            "updated": [new.fact for new in plan.updated],
            "retracted": [old.fact for old in plan.retracted],
        }
        by_relation: dict[str, dict[str, int]] = {}
        for change, facts in changed.items():
            for relation, count in Counter(fact.relation for fact in facts).items():
                by_relation.setdefault(relation, dict.fromkeys(CHANGES, 0))[change] = count
        fields = ("head", "relation", "tail", "confidence", "score", "rule", "probability")
        return {
            **{change: len(facts) for change, facts in changed.items()},
            "unchanged": len(plan.unchanged),
            "skipped": dict(sorted(wanted.skipped.items())),
            "by_relation": dict(sorted(by_relation.items())),
            "inference": {name: asdict(one) for name, one in wanted.yields.items()},
            "examples": {
                change: [
                    {name: getattr(fact, name) for name in fields}
                    | {"head_label": graph.label(fact.head), "tail_label": graph.label(fact.tail)}
                    for fact in best_first(facts)[: max(0, self.show)]
                ]
                for change, facts in changed.items()
            },
            **dict(zip(("held_out_mrr", "baseline_mrr"), _mean_mrr(model, self.targets), strict=True)),
            "support": wanted.support and asdict(wanted.support),
            "source": {key: value for key, value in graph.stats().items() if not key.startswith("by_")},
        }


def _mean_mrr(model: Model, targets: Iterable[str] | None) -> tuple[float | None, float | None]:
    summary = model.summary()
    return mean_mrr(summary[name] for name in model._targets(targets))


def check_quality(model: Model, min_mrr: float | None, targets: Iterable[str] | None = None) -> None:
    if not min_mrr:
        return
    mrr, baseline = _mean_mrr(model, targets)
    if mrr is None:
        raise KgLnnError(
            f"an MRR of {min_mrr} is required, but the model has no such figure: "
            "its rules inferred nothing when it was learned, or are templates"
        )
    if mrr < min_mrr:
        raise KgLnnError(
            f"the MRR on hidden facts is {mrr:.3f}, below the required {min_mrr}; nothing was written"
        )
    if baseline is not None and mrr <= baseline:
        raise KgLnnError(
            f"the MRR on hidden facts is {mrr:.3f}, and popularity alone has {baseline:.3f}; nothing was written"
        )
