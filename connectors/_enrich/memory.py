"""Joins what a job remembers with what one run is told."""

import json
from dataclasses import replace
from typing import Any

from kg_lnn._api.model import Model
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._learning.heads import excluded_names
from kg_lnn._rules.tree import ClassHead
from kg_lnn.connectors._changes import JobRecord
from kg_lnn.connectors._stores import Store, StoreOptions
from . import decisions, guards
from .job import EnrichJob, template_classes


class Memory:
    """`inherited` are the guards that this run was not given. The rest is known once the graph is read."""

    def __init__(
        self, store: Store, owner: str, given: guards.Guards, model: Model | None, forget: set[str]
    ) -> None:
        """`forget` has the names of guards, and may have "decisions"."""
        self.stored, self._given, self._has_model = store.record(owner), given, model is not None
        self._decisions = decisions.parsed(() if "decisions" in forget else self.stored.decisions, store.name)
        self._kept = guards.parsed(self.stored.guards, forget, store.name)
        own = _guards_of(model) if model else {}
        replaced = (given.keys() | own.keys()) - {"exclude", "missing"}
        self.inherited = {name: value for name, value in self._kept.items() if name not in replaced}
        self._kept = guards.merged(self._kept, own)
        self._guards = guards.merged(self._kept, given)

    def reading(
        self, options: StoreOptions, source: object, job: EnrichJob, model: Model | None
    ) -> StoreOptions:
        options = guards.guarded_options(options, self._guards, source)
        reviews = job.review, decisions.as_review(self._decisions, job.review)
        return options.for_inference(model._learned, job.passes, *reviews) if model else options

    def guarded(self, job: EnrichJob, graph: IndexedGraph) -> EnrichJob:
        """The job with all its guards and decisions, which now have the graph's own names."""
        if job.exclude:
            self._guards = guards.merged(
                self._kept, self._given | {"exclude": excluded_names(graph, job.exclude)}
            )
        earlier, self._decisions = self._decisions, decisions.updated(self._decisions, job.review, graph)
        if keys := decisions.keys_of(earlier, self._decisions, self._guards.pop("named_by", []), graph):
            self._guards["named_by"] = keys
        review = decisions.as_review(self._decisions, job.review)
        return guards.guarded_job(replace(job, review=review), self._guards)

    @property
    def record(self) -> JobRecord:
        text = json.dumps(self._guards, sort_keys=True) if self._guards else ""
        return JobRecord(tuple(sorted(map(json.dumps, self._decisions))), text)

    def summary(self) -> dict[str, Any]:
        shown = guards.options_in(self._guards)
        if "model" in self._guards and not self._has_model:
            shown["model"] = self._guards["model"]
        return {"decisions": len(self._decisions), "guards": shown}


def _guards_of(model: Model) -> guards.Guards:
    """A later run that learns for itself must not read or write more than this model does."""
    learned, unnamed = model._learned, template_classes(model)
    heads = (head for name, head in learned.heads.items() if name not in unnamed)
    targets = [":" * isinstance(head, ClassHead) + head.name for head in heads]
    found: guards.Guards = {"model": {"origin": learned.origin.to_json(), "targets": targets}}
    return found | ({"exclude": learned.settings.exclude} if learned.settings.exclude else {})
