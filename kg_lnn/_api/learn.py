"""The entry to learning: checks the request before anything slow starts."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from kg_lnn._base.device_names import means_gpu
from kg_lnn._base.errors import KgLnnError, underlying
from kg_lnn._base.files import PathLike
from kg_lnn._base.threads import thread_count
from kg_lnn._base.wording import command
from kg_lnn._graph.names import Triple, as_names
from kg_lnn._inference.results import Fact
from kg_lnn._review.decisions import GivenReview, read_review
from kg_lnn._rules.model import (
    EFFORTS,
    GIVEN,
    LONGEST_PATH,
    RULE_SETS,
    Effort,
    Learned,
    Rules,
    RuleSetName,
    Settings,
    names_in,
)
from kg_lnn._rules.schema import is_shape
from .model import Model

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData

    from kg_lnn._learning.job import LearningJob
    from .graph import Graph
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
    rules: PathLike | Iterable[str] | None = None,
    negatives: Iterable[Triple | Fact] = (),
    review: GivenReview = None,
    constraints: bool | PathLike | Iterable[str] = True,
    undirected: str | Iterable[str] = (),
    max_length: int | None = None,
    max_rules: int | None = None,
    rule_set: str = "auto",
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
        targets: The relations, properties and classes to learn rules for, with "rdf:type" for every class. By default
            all relations, or the heads of `template` or `rules`.
        exclude: Relations and properties to ignore altogether, now and whenever the model is applied.
        template: The shape of the rules: a `Template`, its text, or "chain:N". By default it is learned too.
        rules: Rules to use in place of mined ones, as a file or a list of texts: your own, AnyBURL's or AMIE's.
        negatives: Facts that are known to be false.
        review: A review file. Its rejected facts are negatives, and its switched-off rules stay off.
        constraints: Your own constraints, as a file or a list of texts, beside those that are learned or stated in
            OWL. False learns and takes none.
        undirected: Relations whose direction means nothing, beside those that are noticed.
        max_length: The most steps in a path, up to 6. By default paths are as long as the work allows.
        max_rules: The most rules that decide a relation's facts, and the most paths in each of its rankings.
        rule_set: What decides a relation's facts: "short" for a theory of a few clauses, "wide" for a weighted sum of
            many paths, or "auto" for a theory unless held-out facts show the sum to be clearly better.
        effort: "quick", "normal" or "thorough".
        seed: On one machine's CPU, the same facts and seed give the same model.
        time_limit: Seconds after which to stop and return the model so far.
        memory_limit: Gigabytes. Fewer relations are learned at once if that keeps within it.
        resume: A model that was stopped early, to finish with the same settings.
        threads: By default, one for each core. The model does not depend on it.
        device: "cpu", "cuda" or "auto", which is the CPU.
        ray: The address of a Ray cluster to spread the relations over. It needs the extra `ray`.

    Raises:
        KgLnnError: A name is unknown, an argument is out of range, or the device or memory is lacking.
        Interrupted: Ctrl-C was pressed after some relation was finished. Any other exception from then on has a
            `model` too.
    """
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    from kg_lnn._graph.builder import why_empty
    from kg_lnn._graph.concealing import concealing
    from kg_lnn._grounding.mirrors import storage_of
    from kg_lnn._learning.heads import excluded_names
    from kg_lnn._learning.job import plan_job
    from kg_lnn._learning.memory import threads_within
    from kg_lnn._learning.resuming import check_resumable, digests
    from kg_lnn._learning.unheeded import warn_of_mistyped_rules, warn_of_options
    from kg_lnn._rules.switching import without_rules
    from .graph import given_facts, indexed
    from .templates import Template

    source, exclude, targets = (
        indexed(graph),
        as_names(exclude),
        None if targets is None else as_names(targets),
    )
    if not source.relations:
        raise KgLnnError(
            f"{why_empty(source.left_out)}; {command('stats')} shows how each file was read, "
            f"and {command('resolve')} finds duplicates without links"
        )
    # PyG's reversed copies would restate their relations, so they are learned from only if the caller names them.
    named = " ".join([*(targets or ()), *exclude, str(template)])
    source = source.without([name for name in source.reversed_copies if name not in named and rules is None])
    excluded = excluded_names(source, exclude)
    source = concealing(source, excluded)
    if resume is not None and rule_set == "auto":
        rule_set = resume._learned.settings.rule_set
    if resume is not None and constraints is True:
        constraints = any(one.source != GIVEN for one in resume._learned.constraints.values())
    settings = Settings(
        LONGEST_PATH if max_length is None else max_length,
        seed,
        excluded,
        cast(Effort, effort),
        max_rules,
        cast(RuleSetName, rule_set),
    )
    _check(settings, time_limit)
    if not isinstance(template, str | Template | None):
        raise KgLnnError("a template must be text or a Template; Template.from_file reads one from a file")
    shape, decisions = template._parsed if isinstance(template, Template) else template, read_review(review)
    job, wanted = plan_job(
        source,
        settings,
        targets,
        shape,
        rules,
        given_facts(negatives, graph, keep_false=True),
        decisions.rejected,
        decisions.rules_off,
        decisions.rules_accepted,
        constraints,
        as_names(undirected),
    )
    warn_of_options(job, max_length)
    warn_of_mistyped_rules(job, source, decisions.rules_off)
    workers = threads_within(memory_limit, job.graph, job.settings, thread_count(threads))
    relations: dict[str, Rules] = {}
    pending = set(wanted)
    if resume is not None:
        check_resumable(resume._learned, job)
        relations |= resume._learned.relations
        pending = (pending - relations.keys()) | set(resume._learned.pending)
        wanted = [name for name in wanted if name in pending]

    def model() -> Model:
        vocabulary = source.vocabulary.restricted_to(names_in(relations, job.constraints))
        learned = Learned(
            job.settings,
            vocabulary,
            dict(sorted(relations.items())),
            source.origin,
            tuple(sorted(pending)),
            job.constraints,
            digests(job) if pending else (),
        )
        return Model(
            without_rules(learned, decisions.rules_off, storage_of(job.graph), decisions.rules_accepted)
        )

    from kg_lnn._learning.constraints.refuting import without_refuted
    from kg_lnn._learning.pool import learn_targets
    from kg_lnn._learning.schema.finding import with_schema

    if means_gpu(device) and not ray:
        from kg_lnn._base.devices import tried_gpu

        tried_gpu()
    try:
        for stage, names in _stages(job, wanted, relations.keys() if time_limit else wanted):
            with closing(learn_targets(stage, names, device, workers, deadline, ray)) as results:
                for name, result in results:
                    relations[name] = result
                    if stage is job:
                        pending.remove(name)
    except BaseException as caught:
        error = underlying(caught)
        if relations and isinstance(error, KeyboardInterrupt):
            raise Interrupted(model()) from None
        if relations:
            vars(error)["model"] = model()
        if error is caught:
            raise
        raise error from None
    if not relations:
        raise KgLnnError(f"no relation was finished within the time limit of {time_limit:g} s")
    if pending:
        _log.warning("%d relations are not finished; resume the model to finish them", len(pending))
        return model()
    learned = without_refuted(model()._learned, source, job.graph)
    if constraints is not False:
        learned = without_rules(
            with_schema(learned, source, job.graph), list(filter(is_shape, decisions.rules_off))
        )
    return Model(learned)


def _stages(
    job: LearningJob, targets: Sequence[str], provided: Iterable[str]
) -> Iterator[tuple[LearningJob, Sequence[str]]]:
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
    if settings.rule_set not in RULE_SETS:
        raise KgLnnError(f"rule_set must be one of {', '.join(RULE_SETS)}, not {settings.rule_set!r}")
    if settings.max_rules is not None and settings.max_rules < 1:
        raise KgLnnError(f"max_rules must be at least 1, not {settings.max_rules}")
    if time_limit is not None and not 0 < time_limit < 1e9:
        raise KgLnnError(f"time_limit must be a positive number of seconds, not {time_limit}")
