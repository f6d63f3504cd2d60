"""Runs the targets' learners side by side, until they are done or it is time to stop."""

import math
import time
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from functools import partial

import numpy as np
import torch

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.progress import track
from kg_lnn._grounding.tensor.joins import TooLargeError
from kg_lnn._learning.nodes.classes import learn_class
from kg_lnn._learning.nodes.properties import learn_property
from kg_lnn._rules.model import Rules, undirected_in
from kg_lnn._rules.tree import ClassHead, ValueHead
from .budget import plan_budget
from .candidates import find_candidates, has_nothing_in_common, why_no_rule
from .context import Context
from .job import LearningJob
from .rankings.wide import no_rules
from .relation import learn_relation
from .target import sample_target
from .templates.chains import chain_template
from .templates.learning import learn_template


def learn_targets(
    job: LearningJob, targets: Sequence[str], device: str, threads: int, deadline: float, ray: str | None
) -> Generator[tuple[str, Rules], None, None]:
    """Yields each target as it is finished. `deadline` is on the clock of `time.monotonic`."""
    graph = job.graph
    graph.build_indexes()
    sizes = plan_budget(graph, job.settings).sampled(np.diff(graph.relation_start))
    work = {
        name: 100 + int(sizes[graph.relation_ids[name]] if name in graph.relation_ids else 0)
        for name in targets
    }
    # The largest go first, so that no thread is left with one at the end.
    ordered = sorted(targets, key=lambda name: -work[name])
    if ray is not None:
        from kg_lnn._base.cluster import map_on_cluster

        prepare = partial(Context, job, "cuda" if device == "cuda" else "cpu")
        results = map_on_cluster(
            ray, prepare, learn_target, ordered, ordered=False, gpu=device == "cuda", deadline=deadline
        )
    else:
        results = _in_threads(
            Context(job, device, max(1, threads // len(targets))), ordered, threads, deadline
        )
    with (
        closing(results),
        track("Learning", sum(work[name] for name in ordered)) as advance,
    ):
        for name, rules in results:
            advance(work[name])
            yield name, rules


def learn_target(context: Context, name: str) -> Rules:
    # The order of a parallel sum would change the last digits.
    torch.set_num_threads(1)
    try:
        return _learn(context, name)
    except TooLargeError as error:
        parsed = context.job.parsed
        raise (parsed.error(str(error), *error.place) if parsed else KgLnnError(f"{name}: {error}")) from None


def _learn(context: Context, name: str) -> Rules:
    job, random = context.job, context.random(name)
    if name in job.templates:
        return learn_template(context, job.templates[name], random)
    if isinstance(head := job.heads[name], ClassHead):
        return learn_class(context, head, random)
    if isinstance(head, ValueHead):
        return learn_property(context, head, random)
    relation = context.graph.relation_ids[name]
    if not len(context.graph.pairs(relation)):
        return no_rules(0, "none of its facts is at least half true")
    target = sample_target(context.graph, relation, context.budget, random, undirected_in(job.constraints))
    candidates = find_candidates(context, target, random)
    if not job.chains and has_nothing_in_common(context, target, candidates):
        return no_rules(target.size, why_no_rule(target, candidates))
    if not job.chains:
        return learn_relation(context, target, candidates, random)
    chains = chain_template(context, target, candidates, random)
    if chains is None:
        return no_rules(target.size, why_no_rule(target, candidates))
    return learn_template(context, [chains], random, seeded=True)


def _in_threads(
    context: Context, targets: list[str], threads: int, deadline: float
) -> Generator[tuple[str, Rules], None, None]:
    """Even a single worker has a thread of its own, so that the caller's stays free to hear Ctrl-C."""
    torch_threads, pool, is_orderly = torch.get_num_threads(), ThreadPoolExecutor(threads), False
    try:
        names = {pool.submit(learn_target, context, name): name for name in targets}
        with suppress(TimeoutError):
            for done in as_completed(names, None if deadline == math.inf else deadline - time.monotonic()):
                yield names[done], done.result()
        is_orderly = True
    finally:
        context.stop[0] = True
        # A relation may be inside a kernel, or compiling one, for much longer than a user will wait.
        pool.shutdown(wait=is_orderly, cancel_futures=True)
        torch.set_num_threads(torch_threads)
