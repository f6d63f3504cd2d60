"""Whether a stopped model may be finished by a job."""

import hashlib
from dataclasses import asdict

import numpy as np

from kg_lnn._base.errors import KgLnnError
from kg_lnn._grounding.bodies import known_pairs
from kg_lnn._rules.model import Learned, undirected_in
from kg_lnn._rules.tree import Branch, ClassHead, RelationHead
from .job import LearningJob


def digests(job: LearningJob) -> tuple[str, ...]:
    """Of the graph, and of the template or rules. Unfinished models hold them, so they must stay the same."""
    graph = job.graph
    names = (
        graph.entities,
        graph.relations,
        graph.types,
        graph.values.properties,
        list(map(tuple, graph.values.distinct)),
    )
    of_graph = hashlib.sha256(ascii(names).encode())
    for rows in (graph.edges, graph.typed, graph.values.rows, *graph.uncertain):
        of_graph.update(np.ascontiguousarray(rows, "<f8").data)
    method = job.chains, sorted(job.templates.items()), sorted(job.given_clauses.items())
    return of_graph.hexdigest()[:12], hashlib.sha256(ascii(method).encode()).hexdigest()[:12]


def check_resumable(earlier: Learned, job: LearningJob) -> None:
    """A model that is finished, or in format 1, has no digests, so only the coarser checks apply to it."""
    for key, value in asdict(earlier.settings).items():
        if value != getattr(job.settings, key):
            raise KgLnnError(
                f"cannot resume: the model was begun with {key} {value!r}, not {getattr(job.settings, key)!r}"
            )
    if earlier.undirected != undirected_in(job.constraints):
        raise KgLnnError("cannot resume: the model was begun with other undirected relations")
    for name, rules in earlier.relations.items():
        is_gone = rules.kind is RelationHead and name not in job.graph.relation_ids
        if is_gone or (
            rules.kind is not ClassHead and len(known_pairs(job.graph, rules.kind(name))) != rules.facts
        ):
            raise KgLnnError(f"cannot resume: the facts of {name!r} have changed since the model was begun")
    for begun, now, part in zip(
        earlier.begun_on, digests(job), ("graph", "template, or other rules"), strict=False
    ):
        if begun != now:
            raise KgLnnError(f"cannot resume: the model was begun with another {part}")
    unfinished = (earlier.relations[name] for name in earlier.relations if earlier.pending)
    if any(rules.weights(Branch) for rules in unfinished) and not (job.chains or job.templates):
        raise KgLnnError("cannot resume: the model was begun with a template")
