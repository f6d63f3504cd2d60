"""Which inferred facts a run of `enrich` wants."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Integral
from typing import NamedTuple

from kg_lnn._api.graph import Graph
from kg_lnn._api.learn import learn
from kg_lnn._api.model import Model
from kg_lnn._api.resolve import check_request, matcher
from kg_lnn._base.device_names import means_gpu
from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike
from kg_lnn._base.wording import option
from kg_lnn._graph.concealing import concealing
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Triple, digest_name, name_text
from kg_lnn._inference.given import decided_facts
from kg_lnn._inference.results import Fact, Support, Yield
from kg_lnn._review.approval import earlier_list, split_by_approval
from kg_lnn._review.decisions import Review
from kg_lnn._rules.listing import mean_mrr
from kg_lnn._rules.model import constants_in, count_passes, premises_in
from kg_lnn._rules.spellings import RuleSet
from kg_lnn._rules.switching import ModelNames
from kg_lnn._rules.tree import Branch, ClassHead
from kg_lnn.connectors._changes import Written, triple_of
from .plan import capped, fitting, place_of


class Wanted(NamedTuple):
    facts: list[Fact]
    skipped: Counter[str]  # the inferred facts that are left out, by reason
    support: Support | None
    yields: dict[str, Yield]
    held: list[Fact]  # back, until a person accepts a rule


@dataclass(frozen=True)
class EnrichJob:
    """Which facts are wanted, wherever they go."""

    targets: Sequence[str] | None
    min_confidence: float | None = None
    review: Review = field(default_factory=Review)
    min_mrr: float | None = None
    max_per_node: int | None = None
    max_total: int | None = None
    threads: int | None = None
    show: int = 10  # changes of each kind that the summary lists
    constraints: bool = True
    passes: int | str = 1
    precision: float | None = None
    device: str = "auto"
    min_probability: float | None = None
    missing: Mapping[str, float] | None = None
    exclude: Sequence[str] = ()
    approved_only: bool = False
    to_review: PathLike | None = None  # the file that lists the rules which wait for approval
    to_learn: Sequence[str] | None = None  # the targets, if there are no others and no model
    resolves: bool = False  # whether the model to learn is one for duplicates
    across: str | None = None

    def __post_init__(self) -> None:
        count_passes(self.passes)
        means_gpu(self.device)
        for name in ("min_confidence", "min_probability", "min_mrr"):
            if not 0 <= (getattr(self, name) or 0) <= 1:
                raise KgLnnError(f"{name} must be between 0 and 1, not {getattr(self, name)}")
        for name in ("max_per_node", "max_total"):
            if (most := getattr(self, name)) is not None and not (
                isinstance(most, Integral) and int(most) >= 1
            ):
                raise KgLnnError(f"{name} must be a whole number of at least 1, not {most!r}")
        if not isinstance(self.missing, Mapping | None):
            raise KgLnnError("missing must map targets to shares, as in {'parent': 0.1}")
        if self.to_review is not None:
            earlier_list(self.to_review)

    def checked_model(self, graph: Graph, model: Model | None) -> Model:
        """`exclude` must have whole names by now, which the graph need not have."""
        check_request(model, self.across, (), self.precision)
        source = graph._indexed
        known = {*source.relations, *source.values.properties, *source.unread}
        excluded = known.intersection(self.exclude)
        if self.resolves and model is None:
            model = matcher(graph, self.review, excluded, self.across)
        model = model or learn(
            graph,
            targets=self.targets or (self.to_learn and [one for one in self.to_learn if one not in excluded]),
            exclude=excluded,
            review=self.review,
            threads=self.threads,
            constraints=self.constraints,
            device=self.device,
        )
        check_quality(model, self.min_mrr, self.targets)
        return _excluding(model, set(self.exclude), source, self.targets)

    def facts(
        self, graph: Graph, model: Model, obstacle: Callable[[Fact], str | None], kept: Sequence[Written] = ()
    ) -> Wanted:
        """The `kept` facts are there anyway. They hold their places, and count towards the caps."""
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
        approved = set(model._engine(graph).matched(self.review.accepted, entities=False, relations=False))
        taken, held = {place_of(old.fact) for old in kept}, list[Fact]()
        for fact in inferred:
            if taken and place_of(fact) in taken:
                continue
            if reason := obstacle(fact):
                skipped[reason] += 1
            else:  # A person's word counts for more than labels and caps.
                (accepted if triple_of(fact) in approved else others).append(fact)
        fit = others if self.resolves else fitting(others, model._engine(graph).source)
        skipped += Counter(constraint=inferred.withheld, unfit=len(others) - len(fit))
        if self.approved_only:
            engine, _ = model._reviewed(graph, self.review.quiet())
            fit, held = split_by_approval(engine, fit, self.review.rules_accepted)
        counted = [old for old in kept if triple_of(old.fact) not in approved]
        outside, caps = [old.fact for old in counted if not old.edited], (self.max_per_node, self.max_total)
        if len(capped(outside, *caps)) < len(outside):
            raise KgLnnError(
                f"the job's {len(outside):,} facts of other targets are over its caps, so nothing was written; "
                f"name those targets too, or give these an {option('owner')} of their own"
            )
        best = capped(fit, *caps, [old.fact for old in counted])
        skipped += Counter(unapproved=len(held), over_cap=len(fit) - len(best))
        return Wanted(accepted + best, skipped, inferred.support, inferred.by_relation, held)

    def rejected(self, graph: Graph, model: Model) -> set[Triple]:
        """Under the names of any fact that the job may hold, also if the model lacks its target."""
        facts = set(decided_facts(model._engine(graph).source, self.review.rejected))
        return facts | {fact[::-1] for fact in facts if fact[1] in model._learned.undirected}

    def barred_rules(self, graph: Graph, model: Model) -> Callable[[str], bool]:
        """Tells from the text in a mark whether its rule is off, or names a credential or what is excluded."""
        source = graph._indexed
        off = RuleSet(
            self.review.rules_off, ModelNames(model._learned), lambda _: (), self.review.rules_accepted
        )
        names = (
            text
            for name in (*self.exclude, *source.values.credentials)
            for text in source.vocabulary.spellings(name)
        )
        atoms = [re.compile(rf"(^|[ (]){re.escape(name_text(text))}\(") for text in names]
        return cache(lambda rule: off.covers_text(rule) or any(atom.search(rule) for atom in atoms))


def _excluding(model: Model, names: set[str], graph: IndexedGraph, targets: Iterable[str] | None) -> Model:
    """Raises KgLnnError if the rules for these targets use one of the names, also as the name of a node."""
    learned = model._learned
    if not (further := names.difference(learned.settings.exclude)):
        return model
    rules = {name: learned.relations[name] for name in model._targets(targets)}
    used = further.intersection(set(rules).union(*map(premises_in, rules.values())))
    concealed = concealing(graph, further)
    if used or any(
        digest_name(one.node) in concealed.entity_ids
        or concealed.vocabulary.shown(one.node) != graph.vocabulary.shown(one.node)
        for one in constants_in(rules)
    ):
        raise KgLnnError(
            f"the model's rules use {', '.join(map(repr, sorted(used or further)))}, which the job excludes, "
            f"so nothing was written; learn it with {option('exclude')}"
        )
    settings = replace(learned.settings, exclude=(*learned.settings.exclude, *sorted(further)))
    return Model(replace(learned, settings=settings))


def template_classes(model: Model) -> set[str]:
    """These were not named as targets when they were learned, so they become labels only if a run names them."""
    learned = model._learned
    return {name for name in learned.targets_of(ClassHead) if learned.relations[name].weights(Branch)}


def mean_mrr_of(model: Model, targets: Iterable[str] | None) -> tuple[float | None, float | None]:
    summary = model.summary()
    return mean_mrr(summary[name] for name in model._targets(targets))


def check_quality(model: Model, min_mrr: float | None, targets: Iterable[str] | None = None) -> None:
    if not min_mrr:
        return
    mrr, baseline = mean_mrr_of(model, targets)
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
