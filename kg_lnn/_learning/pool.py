"""Runs the targets' learners side by side, until they are done or it is time to stop."""

import math
import time
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, suppress
from functools import partial

import numpy as np

from kg_lnn._base.device_names import means_gpu
from kg_lnn._base.progress import track
from kg_lnn._rules.model import Rules
from .budget import plan_budget
from .context import Context
from .job import LearningJob
from .learn import learn_target


def learn_targets(
    job: LearningJob, targets: Sequence[str], device: str, threads: int, deadline: float, ray: str | None
) -> Generator[tuple[str, Rules], None, None]:
    """Yields each target as it is finished. `deadline` is on the clock of `time.monotonic`."""
    graph, gpu = job.graph, means_gpu(device)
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

        prepare = partial(Context, job, gpu)
        results = map_on_cluster(
            ray, prepare, learn_target, ordered, ordered=False, gpu=gpu, deadline=deadline
        )
    else:
        results = _in_threads(Context(job, gpu, max(1, threads // len(targets))), ordered, threads, deadline)
    with (
        closing(results),
        track("Learning", sum(work[name] for name in ordered)) as advance,
    ):
        for name, rules in results:
            advance(work[name])
            yield name, rules


def _in_threads(
    context: Context, targets: list[str], threads: int, deadline: float
) -> Generator[tuple[str, Rules], None, None]:
    """Even a single worker has a thread of its own, so that the caller's stays free to hear Ctrl-C."""
    pool, is_orderly, restoring = ThreadPoolExecutor(threads), False, ExitStack()
    if context.job.templates or context.job.chains:
        import torch

        restoring.callback(torch.set_num_threads, torch.get_num_threads())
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
        restoring.close()
