"""The JSON model file, which docs/formats.md describes. Every released version must stay readable."""

import json
import math
import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from ._errors import KgLnnError
from ._files import PathLike, replacing
from ._learned import TASKS, ConfidenceMap, Learned, PathRules, Quality, Settings, Statistics, Task
from ._names import Vocabulary
from ._origin import Origin
from ._tree import ANYTHING, HEAD, TAIL, Atom, Body, Chain, Edges, Grade, Not, Pred, Same, chain_of, steps_of

_FORMAT, _VERSION = "kg-lnn model", 1
_CONDITION_SHAPES = {shape for end in (HEAD, TAIL) for shape in ((end,), (end, ANYTHING), (ANYTHING, end))}
_LARGEST_NUMBER = 1e18

_Value = TypeVar("_Value")


def save_model(learned: Learned, path: PathLike) -> None:
    document = {
        "format": _FORMAT,
        "version": _VERSION,
        "settings": asdict(learned.settings),
        "origin": learned.origin.to_json(),
        "prefixes": learned.vocabulary.prefixes,
        "labels": learned.vocabulary.labels,
        "relations": {name: _encode_rules(rules) for name, rules in learned.relations.items()},
    }
    with replacing(path) as file:
        file.writelines(piece.encode() for piece in _laid_out(document, ""))
        file.write(b"\n")


def load_model(path: PathLike) -> Learned:
    name = os.fspath(path)
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise KgLnnError(f"cannot read {name}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise KgLnnError(f"{name} is damaged or not a kg-lnn model: it is not JSON ({error})") from error
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise KgLnnError(f"{name} is not a kg-lnn model")
    try:
        if _count(document["version"], 1) > _VERSION:
            raise KgLnnError(f"{name} has format version {document['version']}, which needs a newer kg-lnn")
        return _decode(document)
    except KeyError as error:
        raise KgLnnError(f"{name} is damaged: {error} is missing") from error
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise KgLnnError(f"{name} is damaged: {error}") from error


def _laid_out(value: Any, indent: str, key: str = "") -> Iterator[str]:
    """Indented JSON with each rule on a line of its own, so that two models diff by rule."""
    inner = indent + " "
    if key == "rules" and isinstance(value, list) and value:
        yield (
            "[\n"
            + ",\n".join(inner + json.dumps(rule, ensure_ascii=False) for rule in value)
            + f"\n{indent}]"
        )
    elif isinstance(value, dict) and value:
        for i, (name, item) in enumerate(value.items()):
            yield f"{',' if i else '{'}\n{inner}{json.dumps(name, ensure_ascii=False)}: "
            yield from _laid_out(item, inner, name)
        yield f"\n{indent}}}"
    else:
        yield json.dumps(value, ensure_ascii=False)


def _encode_rules(rules: PathRules) -> dict[str, Any]:
    entries: dict[Body, dict[str, Any]] = {body: {"body": _encode_body(body)} for body in rules.bodies}
    for task in TASKS:
        for grade, weight in rules.preds[task].signed():
            name = "holds" if grade.offset is None else f"grade {grade.offset}"
            entries[grade.body].setdefault(task, {})[name if weight > 0 else f"not {name}"] = abs(weight)
    for body, s in rules.bodies.items():
        entries[body] |= {
            "support": s.support,
            "absent": s.absent,
            "absent_pca": s.absent_pca,
            "count": s.count,
            "estimated": s.estimated,
        }
    return {
        "kind": "paths",
        "facts": rules.facts,
        "self_loops": rules.self_loops,
        "no_rule": rules.no_rule,
        "quality": rules.quality and asdict(rules.quality),
        "confidence": asdict(rules.confidence),
        "beta": {task: rules.preds[task].beta for task in TASKS},
        "rules": list(entries.values()),
    }


def _encode_body(body: Body) -> dict[str, Any]:
    if isinstance(body, Chain):
        return {"chain": [[atom.predicate, *atom.variables] for atom in body.atoms]}
    if isinstance(body, Atom):
        return {"atom": [body.predicate, *body.variables]}
    return {"edges": body.variable} if isinstance(body, Edges) else {"same": [HEAD, TAIL]}


def _decode(document: dict[str, Any]) -> Learned:
    settings = document["settings"]
    exclude = tuple(_typed(name, str) for name in _typed(settings["exclude"], list))
    labels, prefixes = (
        {name: _typed(text, str) for name, text in document[key].items()} for key in ("labels", "prefixes")
    )
    return Learned(
        Settings(_count(settings["max_length"], 1), _count(settings["seed"]), exclude),
        Vocabulary(labels, prefixes),
        {name: _decode_rules(entry) for name, entry in document["relations"].items()},
        Origin.from_json(document["origin"]),
    )


def _decode_rules(entry: dict[str, Any]) -> PathRules:
    if entry["kind"] != "paths":
        raise ValueError(f"unknown kind of rules {entry['kind']!r}")
    bodies: dict[Body, Statistics] = {}
    terms: dict[Task, tuple[list[float], list[Grade | Not]]] = {task: ([], []) for task in TASKS}
    for rule in _typed(entry["rules"], list):
        body = _decode_body(rule["body"])
        bodies[body] = Statistics(
            *(_count(rule[key]) for key in ("support", "absent", "absent_pca")),
            _count(rule["count"], 1),
            _typed(rule["estimated"], bool),
        )
        for task, (weights, operands) in terms.items():
            for name, weight in rule.get(task, {}).items():
                weights.append(_number(weight, least=0))
                operands.append(_decode_operand(body, name))
    if len(bodies) < len(entry["rules"]):
        raise ValueError("a rule stands twice")
    quality = entry["quality"]
    return PathRules(
        facts=_count(entry["facts"], 1),
        self_loops=_typed(entry["self_loops"], bool),
        bodies=bodies,
        preds={
            task: Pred(_number(entry["beta"][task]), tuple(w), tuple(x)) for task, (w, x) in terms.items()
        },
        confidence=decode_confidence(entry["confidence"]),
        quality=None if quality is None else Quality(_count(quality["queries"]), _number(quality["mrr"])),
        no_rule=None if entry["no_rule"] is None else _typed(entry["no_rule"], str),
    )


def _decode_body(entry: dict[str, Any]) -> Body:
    ((kind, value),) = entry.items()
    if kind == "chain":
        chain = Chain(tuple(_decode_atom(atom) for atom in value))
        if chain_of(steps_of(chain)) == chain:
            return chain
    elif kind == "atom" and (atom := _decode_atom(value)).variables in _CONDITION_SHAPES:
        return atom
    elif kind == "edges" and value in (HEAD, TAIL):
        return Edges(value)
    elif kind == "same" and value == [HEAD, TAIL]:
        return Same()
    raise ValueError(f"{json.dumps(entry)[:200]} is no rule body")


def _decode_atom(entry: list[Any]) -> Atom:
    return Atom(_typed(_typed(entry, list)[0], str), tuple(entry[1:]))


def _decode_operand(body: Body, name: str) -> Grade | Not:
    plain = name.removeprefix("not ")
    grade = Grade(body, None if plain == "holds" else _count(int(plain.removeprefix("grade "))))
    return grade if plain == name else Not(grade)


def decode_confidence(entry: dict[str, Any]) -> ConfidenceMap:
    scores, confidences = ([_number(value) for value in entry[key]] for key in ("scores", "confidences"))
    rising = scores == sorted(scores) and [0, *confidences, 1] == sorted([0, *confidences, 1])
    if not (rising and len(scores) == len(confidences) > 0):
        raise ValueError("the confidence map does not rise from 0 to 1")
    return ConfidenceMap(tuple(scores), tuple(confidences))


def _typed(value: Any, kind: type[_Value]) -> _Value:
    if type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}, found {json.dumps(value)[:80]}")
    return value


def _count(value: Any, least: int = 0) -> int:
    if _typed(value, int) < least or value > _LARGEST_NUMBER:
        raise ValueError(f"{value} is out of range")
    return int(value)


def _number(value: Any, least: float = -math.inf) -> float:
    if type(value) not in (int, float) or not (least <= value and abs(value) < _LARGEST_NUMBER):
        raise ValueError(f"{json.dumps(value)[:80]} is not a number in range")
    return float(value)
