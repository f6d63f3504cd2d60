"""What the relations of one run share."""

import hashlib
from dataclasses import replace
from functools import cached_property

import numpy as np

from kg_lnn._base.arrays import Ints, unique_rows
from kg_lnn._graph.adjacency import distinct_steps
from kg_lnn._grounding.node_conditions import NodeConditions
from kg_lnn._learning.conditions.scales import Scale, scales_of
from .budget import plan_budget
from .job import LearningJob
from .solver.lbfgs import solve
from .solver.problem import Problem, Solution


class StoppedError(Exception):
    """Unwinds a relation whose result is no longer wanted."""


class Context:
    def __init__(self, job: LearningJob, gpu: bool, threads: int = 1) -> None:
        """`threads` is for the grounding of one relation."""
        self.job, self.threads, self.graph = job, threads, job.graph
        if gpu:
            from kg_lnn._base.devices import tried_gpu

            self.graph = job.graph.on(tried_gpu())
        self.budget = plan_budget(job.graph, job.settings)
        self.usable = distinct_steps(job.graph.adjacency)  # the steps that paths may take
        self.stop = np.zeros(1, np.bool_)  # shared with the contexts that are made from this one

    @cached_property
    def scales(self) -> list[Scale]:
        return scales_of(self.graph)

    @property
    def node_conditions(self) -> NodeConditions:
        return self.graph.derived(NodeConditions)

    def without_facts(self, edges: Ints) -> "Context":
        """For a target that must not see these rows of (relation, head, tail)."""
        context = Context(
            replace(self.job, graph=self.graph.without_facts(edges)), self.graph.device != "cpu"
        )
        context.stop = self.stop
        return context

    def random(self, target: str) -> np.random.Generator:
        """Seeded by name, so that neither the order of the work nor the choice of targets matters."""
        digest = hashlib.blake2b(target.encode(errors="replace"), digest_size=8).digest()
        return np.random.default_rng([self.job.settings.seed, int.from_bytes(digest)])

    def false_pairs(self, target: str) -> Ints:
        given = (
            by_target[target] for by_target in (self.job.negatives, self.job.rejected) if target in by_target
        )
        return unique_rows(np.concatenate([np.empty((0, 2), np.int32), *given]))

    def solve(self, problem: Problem) -> Solution:
        solution = solve(problem, self.graph.device, self.stop)
        self.check_stop()
        return solution

    def check_stop(self) -> None:
        if self.stop[0]:
            raise StoppedError
