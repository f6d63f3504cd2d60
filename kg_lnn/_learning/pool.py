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
from kg_lnn._rules.model import Rules
from .budget import plan_budget
from .context import Context
from .job import LearningJob
from .learn import learn_target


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
            ray, prepare, _learn, ordered, ordered=False, gpu=device == "cuda", deadline=deadline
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


def _learn(context: Context, name: str) -> Rules:
    # The order of a parallel sum would change the last digits.
    torch.set_num_threads(1)
    try:
        return learn_target(context, name)
    except TooLargeError as error:
        parsed = context.job.parsed
        raise (parsed.error(str(error), *error.place) if parsed else KgLnnError(f"{name}: {error}")) from None


def _in_threads(
    context: Context, targets: list[str], threads: int, deadline: float
) -> Generator[tuple[str, Rules], None, None]:
    """Even a single worker has a thread of its own, so that the caller's stays free to hear Ctrl-C."""
    torch_threads, pool, is_orderly = torch.get_num_threads(), ThreadPoolExecutor(threads), False
    try:
        names = {pool.submit(_learn, context, name): name for name in targets}
        with suppress(TimeoutError):
            for done in as_completed(names, None if deadline == math.inf else deadline - time.monotonic()):
                yield names[done], done.result()
        is_orderly = True
    finally:
        context.stop[0] = True
        # A relation may be inside a kernel, or compiling one, for much longer than a user will wait.
        pool.shutdown(wait=is_orderly, cancel_futures=True)
        torch.set_num_threads(torch_threads)
