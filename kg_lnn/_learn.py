"""The entry to learning: checks the request before anything slow starts."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from ._errors import KgLnnError
from ._files import PathLike
from ._learned import EFFORTS, LONGEST_PATH, Learned, Rules, Settings, predicates_in
from ._model import Model
from ._names import Triple, as_names
from ._results import Fact
from ._threads import thread_count

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData

    from ._graph import Graph
    from ._job import Job
    from .templates import Template

_log = logging.getLogger("kg_lnn")


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during learning. `model` has the relations that were finished, and can be resumed."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model


def learn(
    graph: Graph | HeteroData | Data,
    *,
    targets: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] = (),
    template: Template | str | None = None,
    rules: PathLike | None = None,
    negatives: Iterable[Triple | Fact] = (),
    review: PathLike | None = None,
    max_length: int | None = None,
    max_rules: int | None = None,
    effort: str = "normal",
    seed: int = 0,
    time_limit: float | None = None,
    memory_limit: float | None = None,
    resume: Model | None = None,
    threads: int | None = None,
    device: str = "auto",
    ray: str | None = None,
) -> Model:
    """Learns weighted rules from the graph alone.

    Args:
        graph: The known facts.
        targets: The relations to learn rules for. By default all, or the heads of `template` or `rules`.
        exclude: Relations to ignore altogether, now and whenever the model is applied.
        template: The shape of the rules: a `Template`, its text, or "chain:N". By default, path rules.
        rules: A file of path rules, written by hand or mined by AnyBURL or AMIE, to learn weights for.
        negatives: Facts that are known to be false.
        review: A review file. Its rejected facts are negatives, and its switched-off rules stay off.
        max_length: The most steps in a path, up to 6. By default paths are as long as the work allows.
        max_rules: The most paths for each relation and query direction, chosen to work best together.
        effort: "quick", "normal" or "thorough".
        seed: On one machine's CPU, the same facts and seed give the same model.
        time_limit: Seconds after which to stop and return the model so far.
        memory_limit: Gigabytes. Fewer relations are learned at once if that keeps within it.
        resume: A model that was stopped early, to finish with the same settings.
        threads: By default, one for each core. The model does not depend on it.
        device: "cpu", "cuda", or "auto" for a GPU if there is one.
        ray: The address of a Ray cluster to spread the relations over. It needs the extra `ray`.

    Raises:
        KgLnnError: A name is unknown, an argument is out of range, or the device or memory is lacking.
        Interrupted: Ctrl-C was pressed after some relation was finished.
    """
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    from ._graph import indexed
    from ._job import plan_job
    from ._memory import threads_within

    source = indexed(graph)
    excluded = tuple(sorted({source.relation_directory.require(name) for name in as_names(exclude)}))
    settings = Settings(LONGEST_PATH if max_length is None else max_length, seed, excluded, effort, max_rules)
    _check(settings, time_limit)
    job, wanted = plan_job(source, settings, targets, template, rules, negatives, review)
    workers = threads_within(memory_limit, job.graph, job.settings, thread_count(threads))
    relations: dict[str, Rules] = {}
    pending = set(wanted)
    if resume is not None:
        _check_resumable(resume._learned, job)
        relations |= resume._learned.relations
        pending = (pending - relations.keys()) | set(resume._learned.pending)
        wanted = [name for name in wanted if name in pending]

    def model() -> Model:
        vocabulary = source.vocabulary.restricted_to(predicates_in(relations))
        learned = Learned(
            job.settings, vocabulary, dict(sorted(relations.items())), source.origin, tuple(sorted(pending))
        )
        return Model(job.review.applied_to(learned))

    from ._devices import choose_device
    from ._learning.learner import learn_targets

    choose_device("cpu" if ray and device == "cuda" else device)
    try:
        for stage, names in _stages(job, wanted, relations.keys() if time_limit else wanted):
            with closing(learn_targets(stage, names, device, workers, deadline, ray)) as results:
                for name, result in results:
                    relations[name] = result
                    if stage is job:
                        pending.remove(name)
    except KeyboardInterrupt:
        if relations:
            raise Interrupted(model()) from None
        raise
    if not relations:
        raise KgLnnError(f"no relation was finished within the time limit of {time_limit:g} s")
    if pending:
        _log.warning("%d relations are not finished; resume the model to finish them", len(pending))
    return model()


def _stages(job: Job, targets: Sequence[str], provided: Iterable[str]) -> Iterator[tuple[Job, Sequence[str]]]:
    """Under a time limit, a quick pass first gives every target some rules."""
    lacking = sorted(set(targets).difference(provided))
    if lacking and job.settings.effort != "quick" and not job.templates:
        yield replace(job, settings=replace(job.settings, effort="quick")), lacking
    if targets:
        yield job, targets


def _check(settings: Settings, time_limit: float | None) -> None:
    if not 1 <= settings.max_length <= LONGEST_PATH:
        raise KgLnnError(f"max_length must be between 1 and {LONGEST_PATH}, not {settings.max_length}")
    if not 0 <= settings.seed < 2**32:
        raise KgLnnError(f"seed must be between 0 and {2**32 - 1}, not {settings.seed}")
    if settings.effort not in EFFORTS:
        raise KgLnnError(f"effort must be one of {', '.join(EFFORTS)}, not {settings.effort!r}")
    if settings.max_rules is not None and settings.max_rules < 1:
        raise KgLnnError(f"max_rules must be at least 1, not {settings.max_rules}")
    if time_limit is not None and not 0 < time_limit < 1e9:
        raise KgLnnError(f"time_limit must be a positive number of seconds, not {time_limit}")


def _check_resumable(earlier: Learned, job: Job) -> None:
    for key, value in asdict(earlier.settings).items():
        if value != getattr(job.settings, key):
            raise KgLnnError(
                f"cannot resume: the model was begun with {key} {value!r}, not {getattr(job.settings, key)!r}"
            )
    for name, rules in earlier.relations.items():
        relation = job.graph.relation_ids.get(name)
        if name not in job.graph.type_ids and (
            relation is None or len(job.graph.pairs(relation)) != rules.facts
        ):
            raise KgLnnError(f"cannot resume: the facts of {name!r} have changed since the model was begun")
