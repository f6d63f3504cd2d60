"""What is to be learned: a caller's names and files, matched to a graph."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace

import numpy as np

from ._arrays import Ints, unique_rows
from ._errors import KgLnnError
from ._files import PathLike
from ._grounding.trie import Path
from ._indexed import IndexedGraph
from ._inference.given import match_facts
from ._learned import LONGEST_PATH, Settings
from ._names import Directory, Triple, as_names
from ._results import Fact
from ._reviewing.importing import import_rules
from ._reviewing.review import Review, read_review
from ._templates.resolving import resolve
from ._templates.syntax import Parsed
from ._tree import Body, Definition
from .templates import Template

_log = logging.getLogger("kg_lnn")
CHAIN_TEMPLATE = re.compile(r"chain:(\d{0,9})", re.IGNORECASE)


@dataclass(frozen=True)
class Job:
    """All that decides the result, in a form that can be sent to another machine. Mappings are by target."""

    graph: IndexedGraph
    settings: Settings
    review: Review
    switched_off: Mapping[str, Set[Body]]
    chains: bool = False
    parsed: Parsed | None = None
    templates: Mapping[str, tuple[Definition, ...]] = field(default_factory=dict)
    given_paths: Mapping[str, list[Path]] = field(default_factory=dict)
    # Pairs known to be false. Those of a type are (node, node).
    negatives: Mapping[str, Ints] = field(default_factory=dict)
    rejected: Mapping[str, Ints] = field(default_factory=dict)


def plan_job(
    source: IndexedGraph,
    settings: Settings,
    targets: str | Iterable[str] | None,
    template: Template | str | None,
    rules: PathLike | None,
    negatives: Iterable[Triple | Fact],
    review: PathLike | None,
) -> tuple[Job, list[str]]:
    """The job and its targets."""
    graph, decisions = source.without_relations(settings.exclude), read_review(review)
    off = decisions.bodies_off(source.relations, source.types, source.vocabulary)
    job = _with_method(Job(graph, settings, decisions, off), template, rules)
    possible = sorted(job.templates or job.given_paths or graph.relations)
    wanted = possible
    if targets is not None:
        directory = Directory("relation", {*source.relations, *possible}, source.vocabulary)
        wanted = sorted({directory.require(name) for name in as_names(targets)})
    for name in sorted(set(wanted).difference(possible)):
        cause = (
            "is both a target and excluded" if name in settings.exclude else "is the head of no given rule"
        )
        raise KgLnnError(f"relation {name!r} {cause}")
    if not wanted:
        raise KgLnnError("no relation is left to learn")
    return replace(
        job, negatives=_false_pairs(job, negatives), rejected=_false_pairs(job, decisions.rejected)
    ), wanted


def _with_method(job: Job, template: Template | str | None, rules: PathLike | None) -> Job:
    if rules is not None:
        job = replace(job, given_paths=import_rules(rules, job.graph, job.settings.max_length))
    if template is None:
        return job
    if isinstance(template, str) and (chain := CHAIN_TEMPLATE.fullmatch(template)):
        if not 1 <= int(chain[1] or 0) <= LONGEST_PATH:
            raise KgLnnError(f"a chain has from 1 to {LONGEST_PATH} slots, as in chain:2, not {template!r}")
        return replace(
            job,
            chains=True,
            settings=replace(job.settings, max_length=min(int(chain[1]), job.settings.max_length)),
        )
    if rules is not None:
        raise KgLnnError("give either a template or rules, not both")
    if not isinstance(template, str | Template):
        raise KgLnnError("a template must be text or a Template; Template.from_file reads one from a file")
    parsed = (Template(template) if isinstance(template, str) else template)._parsed
    return replace(job, parsed=parsed, templates=resolve(parsed, job.graph))


def _false_pairs(job: Job, facts: Iterable[Triple | Fact]) -> dict[str, Ints]:
    graph, ids, rows = job.graph, job.graph.entity_ids, dict[str, list[tuple[int, int]]]()
    types = [name for name, definitions in job.templates.items() if len(definitions[-1].head.variables) == 1]
    for head, target, tail in match_facts(graph, facts, (), types):
        tail = head if target in types else tail
        if head in ids and tail in ids and (target in types or target in graph.relation_ids):
            rows.setdefault(target, []).append((ids[head], ids[tail]))
    false, held = {}, 0
    for target, listed in rows.items():
        pairs, key = unique_rows(np.array(listed, dtype=np.int32)), np.array([len(ids), 1])
        is_type = target in types
        known = (
            graph.typed[graph.typed[:, 0] == graph.type_ids[target]][:, [1, 1]]
            if is_type
            else graph.pairs(graph.relation_ids[target])
        )
        false[target] = pairs[~np.isin(pairs @ key, known @ key)]
        held += len(pairs) - len(false[target])
    if held:
        _log.warning("%d facts that are said to be false are in the graph, and count as true", held)
    return false
