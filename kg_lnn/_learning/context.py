"""What the relations of one run share."""

import hashlib
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from kg_lnn._base.arrays import Ints, unique_rows
from kg_lnn._base.devices import choose_device
from kg_lnn._base.lockstep import Rank, together
from kg_lnn._graph.adjacency import distinct_steps
from kg_lnn._grounding.clauses import Matcher
from kg_lnn._grounding.constants import listed_for_rules
from kg_lnn._grounding.cpu.grounder import CompiledGrounder
from kg_lnn._grounding.interface import Grounder
from kg_lnn._grounding.node_conditions import NodeConditions
from kg_lnn._grounding.tensor.constants import TensorConstants
from kg_lnn._grounding.tensor.pooling import Pool, PooledMatcher
from kg_lnn._grounding.tensor.tuples import Facts
from kg_lnn._learning.conditions.scales import Scale, scales_of
from .budget import plan_budget
from .job import LearningJob
from .sampling.compiled import draw
from .sampling.request import Sampler
from .solver.batched import solve_all
from .solver.compiled import solve
from .solver.problem import Problem, Solution


class StoppedError(Exception):
    """Unwinds a relation whose result is no longer wanted."""


class Context:
    def __init__(self, job: LearningJob, device: str, threads: int = 1) -> None:
        """`threads` is for the grounding of one relation."""
        self.job, self.graph, self.device = job, job.graph, choose_device(device)
        self.budget = plan_budget(job.graph, job.settings)
        self.usable = distinct_steps(job.graph.adjacency)  # the steps that paths may take
        self.stop = np.zeros(1, np.bool_)  # a flag that kernels can read too
        self._solve_all = partial(solve_all, device=self.device, stop=self.stop)
        self._pool: Pool | None = None
        self.grounder: Grounder
        self.draw: Sampler
        self.constants_on_device: TensorConstants | None = None
        if self.device.type == "cpu":
            self.grounder = CompiledGrounder(job.graph.adjacency, threads)
            self.draw = partial(draw, adjacency=job.graph.adjacency)
        else:
            from kg_lnn._grounding.tensor.grounder import TensorGrounder
            from .sampling.tensors import draw_all

            self.grounder = grounder = TensorGrounder(job.graph.adjacency, self.device)
            self._pool = Pool(job.graph, grounder.edges)
            self.draw = partial(together, partial(draw_all, edges=grounder.edges), rank=Rank.DRAWS)
            self.constants_on_device = TensorConstants(grounder.edges, job.graph.derived(listed_for_rules))

    @cached_property
    def facts(self) -> Facts:
        return Facts(self.graph, self.device)

    @cached_property
    def scales(self) -> list[Scale]:
        return scales_of(self.graph)

    @property
    def node_conditions(self) -> NodeConditions:
        return self.graph.derived(NodeConditions)

    def without_facts(self, edges: Ints) -> "Context":
        """For a target that must not see these rows of (relation, head, tail)."""
        context = Context(replace(self.job, graph=self.graph.without_facts(edges)), self.device.type)
        context.stop, context._solve_all = self.stop, self._solve_all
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

    def on_device(self, matcher: Matcher) -> Matcher | PooledMatcher:
        """For matches between two nodes of this context's graph."""
        return PooledMatcher(self._pool, matcher.matches) if self._pool else matcher

    def solve(self, problem: Problem) -> Solution:
        if self.device.type == "cpu":
            solution = solve(problem, self.stop)
        else:
            solution = together(self._solve_all, problem, Rank.FITS)
        self.check_stop()
        return solution

    def check_stop(self) -> None:
        if self.stop[0]:
            raise StoppedError
