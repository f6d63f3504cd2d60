"""The limits that a job keeps from one run to the next, until it is told otherwise.

They are plain data, by the names of the options. Three more entries are not options: the `samples` that were judged,
how the last `model` was learned, and the keys that the nodes in decisions are `named_by`.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeAlias

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option
from kg_lnn._graph.origin import Origin
from kg_lnn._review.draws import parse_mark
from kg_lnn.connectors._stores import StoreOptions
from .job import EnrichJob

Guards: TypeAlias = dict[str, Any]

_NUMBER = float, int
_OF_JOB: dict[str, type | tuple[type, ...]] = {
    "targets": list,
    "exclude": list,
    "min_probability": _NUMBER,
    "min_confidence": _NUMBER,
    "missing": dict,
    "precision": _NUMBER,
    "min_mrr": _NUMBER,
    "max_per_node": int,
    "max_total": int,
    "approved_only": bool,
}
_OF_READING = {
    "keys": list,
    "types": list,
    "labels": list,
    "graphs": list,
    "include": list,
    "truth_property": str,
    "values": bool,
}
_OPTIONS = _OF_JOB | _OF_READING
_KINDS = _OPTIONS | {"samples": list, "model": dict, "named_by": list}


def names_to_forget(typed: Iterable[str]) -> set[str]:
    """A guard may be named as its option is in Python or in the command."""
    known, names = [*_OPTIONS, "model"], set[str]()
    for text in typed:
        name = text.strip("- ").lower().replace("-", "_").removeprefix("no_")
        if not (meant := known if name == "all" else [one for one in known if one in (name, f"{name}s")]):
            raise KgLnnError(f"a job keeps no guard {text!r}; there are {', '.join(known)}, or all")
        names.update(meant)
    return names


def parsed(stored: str, forget: set[str], store: str) -> Guards:
    """The guards of a job's record, less those to `forget`."""
    try:
        guards: Guards = json.loads(stored or "{}")
        guards = {name: value for name, value in guards.items() if name not in forget}
        if not all(isinstance(value, _KINDS[name]) for name, value in guards.items()):
            raise TypeError
        Origin.from_json(guards.get("model", {}).get("origin", {}))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        if forget.issuperset(_OPTIONS):
            return {}
        raise KgLnnError(
            f"{store}: the job's guards are damaged; {option('forget', 'all')} drops them"
        ) from error
    return guards


def given_in(job: EnrichJob, options: StoreOptions) -> Guards:
    given = {name: getattr(job if name in _OF_JOB else options, name) for name in _OPTIONS}
    given |= {"approved_only": job.approved_only or None, "values": options.values and None}
    given |= {"samples": [draw.mark for draw in job.review.draws]}
    plain: Guards = json.loads(json.dumps(given, default=_plain))
    return {name: value for name, value in plain.items() if value not in (None, [], {})}


def merged(kept: Guards, given: Guards) -> Guards:
    """An option replaces the kept one. Exclusions and missing shares add up, so that none is dropped in passing."""
    guards = kept | given
    if "exclude" in guards:
        guards["exclude"] = sorted({*kept.get("exclude", ()), *given.get("exclude", ())})
    if "missing" in guards:
        guards["missing"] = kept.get("missing", {}) | given.get("missing", {})
    return guards


def guarded_job(job: EnrichJob, guards: Guards) -> EnrichJob:
    draws = tuple(filter(None, map(parse_mark, guards.get("samples", ()))))
    return replace(
        job,
        review=replace(job.review, draws=draws),
        to_learn=guards.get("model", {}).get("targets"),
        **{name: guards[name] for name in _OF_JOB if name in guards},
    )


def guarded_options(options: StoreOptions, guards: Guards, store: object) -> StoreOptions:
    """What no option says is as it was for the job's last model."""
    reading = {name: _frozen(guards[name]) for name in (*_OF_READING, "exclude") if name in guards}
    origin = Origin.from_json(guards.get("model", {}).get("origin", {}))
    return replace(options, **reading).or_as_learned(origin, store)


def options_in(guards: Mapping[str, Any]) -> Guards:
    return {name: guards[name] for name in _OPTIONS if name in guards}


def as_typed(guards: Mapping[str, Any]) -> list[str]:
    """Each option as its reader would give it."""

    def values(name: str, value: Any) -> Iterable[Any]:
        if name == "keys":
            return (f"{label}={key}" if label is not None else key for label, key in value)
        if isinstance(value, dict):
            return (f"{target}={share}" for target, share in value.items())
        return value if isinstance(value, list) else [value]

    return [option(name, one) for name, value in options_in(guards).items() for one in values(name, value)]


@contextmanager
def telling_of(kept: Guards) -> Iterator[None]:
    """An error inside also names the guards that this run was not given, since one of those may be the cause."""
    try:
        yield
    except KgLnnError as error:
        if not (typed := as_typed(kept) + ["its last model's targets and source"] * ("model" in kept)):
            raise
        raise KgLnnError(
            f"{error}. From earlier runs the job keeps {', '.join(typed)}; {option('forget')} drops a guard"
        ) from error


def _plain(value: Any) -> Any:
    """For NumPy's numbers, and mappings other than a dict."""
    return dict(value) if isinstance(value, Mapping) else value.item()


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
