"""What is to be learned: a caller's names and files, matched to a graph."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import dataclass, field, replace

from kg_lnn._base.arrays import Ints, are_listed, unique_rows
from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.merging import says_same
from kg_lnn._graph.names import Triple
from kg_lnn._grounding.bodies import known_pairs
from kg_lnn._grounding.likeness.tokens import Tokens
from kg_lnn._grounding.mirrors import storage_of
from kg_lnn._grounding.trie import Path
from kg_lnn._inference.given import match_facts, pairs_by_head
from kg_lnn._inference.results import Fact
from kg_lnn._learning.constraints.finding import WantedConstraints, as_identity, find_constraints
from kg_lnn._rules.clauses import MOST_CLAUSES, compares_values, head_constants, kind_of
from kg_lnn._rules.model import LONGEST_PATH, Evidence, Settings
from kg_lnn._rules.parser import Parsed, parse
from kg_lnn._rules.spellings import RuleSet
from kg_lnn._rules.switching import bodies_off
from kg_lnn._rules.tree import (
    Body,
    ClassHead,
    Constraint,
    Definition,
    Head,
    Literals,
    RelationHead,
)
from .given_rules import GivenRules, GraphNames, import_rules
from .heads import choose_heads
from .resolving import resolve

_log = logging.getLogger("kg_lnn")
CHAIN_TEMPLATE = re.compile(r"chain:(\d{0,9})", re.IGNORECASE)


@dataclass(frozen=True)
class LearningJob:
    """All that decides the result, in a form that can be sent to another machine. Mappings are by target."""

    graph: IndexedGraph
    settings: Settings
    rules_off: RuleSet
    bodies_off: Mapping[str, Set[Body]]  # of wide sums, as they were spelled
    heads: Mapping[str, Head] = field(default_factory=dict)
    are_named: bool = False  # whether the user chose the targets
    chains: bool = False
    parsed: Parsed | None = None
    templates: Mapping[str, tuple[Definition, ...]] = field(default_factory=dict)
    given_paths: Mapping[str, list[Path]] = field(default_factory=dict)
    given_clauses: Mapping[str, list[Literals]] = field(default_factory=dict)
    # Pairs known to be false. Those of a type are (node, node).
    negatives: Mapping[str, Ints] = field(default_factory=dict)
    rejected: Mapping[str, Ints] = field(default_factory=dict)
    constraints: Mapping[Constraint, Evidence] = field(default_factory=dict)

    def says_same(self, target: str) -> bool:
        """Whether it is to be learned as the relation between nodes that are one thing."""
        given = self.given_clauses.get(target)
        is_wanted = compares_values(given) if given else self.are_named and self.settings.rule_set != "wide"
        return (
            is_wanted
            and says_same(target)
            and isinstance(self.heads[target], RelationHead)
            and bool(self.graph.derived(Tokens).telling)
        )

    def is_off(self, target: str, body: Body) -> bool:
        return body in self.bodies_off.get(target, ()) or self.rules_off.covers_path(target, body)


def plan_job(
    source: IndexedGraph,
    settings: Settings,
    targets: str | Iterable[str] | None,
    template: Parsed | str | None,
    rules: GivenRules | None,
    negatives: Iterable[Triple | Fact],
    rejected: Iterable[Triple],
    rules_off: Collection[str],
    rules_accepted: Collection[str],
    constraints: WantedConstraints,
    undirected: Iterable[str],
) -> tuple[LearningJob, list[str]]:
    """Returns the job and its targets."""
    graph = source.without(settings.exclude)
    names = GraphNames(source)
    off = bodies_off(rules_off, source.relations, source.types, source.vocabulary)
    job = LearningJob(graph, settings, RuleSet((), names), off)
    job = _with_method(job, template, rules)
    job = replace(
        job,
        are_named=targets is not None,
        heads=choose_heads(source, targets, list(job.heads.values()), settings.exclude),
    )
    if job.chains and not all(isinstance(head, RelationHead) for head in job.heads.values()):
        raise KgLnnError("a chain is for relations; a class or a property needs no template")
    found, graph = find_constraints(source, job.graph, constraints, undirected, rules_off)
    for name in filter(job.says_same, job.heads):
        found, graph = as_identity(found, name), graph.undirected([name])
    spellings = RuleSet(rules_off, names, storage_of(graph).twins, rules_accepted)
    job = replace(job, graph=graph, constraints=found, rules_off=spellings)
    job = replace(job, negatives=_false_pairs(job, negatives), rejected=_false_pairs(job, rejected))
    return job, list(job.heads)


def _with_method(job: LearningJob, template: Parsed | str | None, rules: GivenRules | None) -> LearningJob:
    if template is not None:
        if job.settings.rule_set == "short":
            raise KgLnnError("a template states its own shape, so it cannot go with the rule set 'short'")
        job = replace(job, settings=replace(job.settings, rule_set="wide"))
    if rules is not None:
        given = import_rules(
            rules, job.graph, job.settings.max_length, paths_only=job.settings.rule_set == "wide"
        )
        heads = {name: kind_of(clauses[0])(name) for name, clauses in given.clauses.items()}
        job = replace(job, heads=heads, given_paths=given.paths, given_clauses=given.clauses)
        for name, clauses in given.clauses.items():
            if not isinstance(heads[name], RelationHead) and len(clauses) > min(
                MOST_CLAUSES, job.settings.max_rules or MOST_CLAUSES
            ):
                raise KgLnnError(
                    f"{name!r} is given {len(clauses):,} clauses, which is more than a theory may have"
                )
        constants = (
            one.node
            for clauses in given.clauses.values()
            for clause in clauses
            for one in head_constants(clause).values()
        )
        job = replace(job, graph=job.graph.with_values_of(constants))
    if template is None:
        return job
    if isinstance(template, str) and (slots := CHAIN_TEMPLATE.fullmatch(template)):
        if not 1 <= int(slots[1] or 0) <= LONGEST_PATH:
            raise KgLnnError(f"a chain has from 1 to {LONGEST_PATH} slots, as in chain:2, not {template!r}")
        return replace(
            job,
            chains=True,
            settings=replace(job.settings, max_length=min(int(slots[1]), job.settings.max_length)),
        )
    if rules is not None:
        raise KgLnnError("give either a template or rules, not both")
    parsed = parse(template, "template") if isinstance(template, str) else template
    templates = resolve(parsed, job.graph)
    heads = {
        name: (RelationHead if own[-1].head.variables[1:] else ClassHead)(name)
        for name, own in templates.items()
    }
    return replace(job, heads=heads, parsed=parsed, templates=templates)


def _false_pairs(job: LearningJob, facts: Iterable[Triple | Fact]) -> dict[str, Ints]:
    """The facts as pairs for each target, without those that the graph holds."""
    false, held = {}, 0
    for head, (_, listed) in pairs_by_head(
        job.graph, match_facts(job.graph, facts, job.heads.values())
    ).items():
        pairs = unique_rows(listed)
        false[head.name] = pairs[~are_listed(pairs[:, 0], pairs[:, 1], known_pairs(job.graph, head))]
        held += len(pairs) - len(false[head.name])
    if held:
        _log.warning("%d facts that are said to be false are in the graph, and count as true", held)
    return false
