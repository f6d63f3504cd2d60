"""The JSON model file, which docs/formats.md describes. Every released version must stay readable."""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ._errors import KgLnnError
from ._files import PathLike, replacing
from ._json_fields import count, number, texts, typed
from ._learned import (
    EFFORTS,
    TASKS,
    ConfidenceMap,
    Learned,
    PathRules,
    Quality,
    Rules,
    Settings,
    Statistics,
    Task,
    TemplateRules,
)
from ._names import Vocabulary
from ._origin import Origin
from ._templates.forms import branches
from ._templates.storing import decode_atom, decode_definitions, encode_definition
from ._tree import (
    ANYTHING,
    HEAD,
    TAIL,
    Atom,
    Body,
    Chain,
    Edges,
    Grade,
    Not,
    Pred,
    Same,
    chain_of,
    is_path,
    steps_of,
)

_FORMAT, _VERSION = "kg-lnn model", 1
_OPENING_BYTES = 1000
_COUNTS = ("support", "absent", "absent_pca")
_CONDITION_SHAPES = {shape for end in (HEAD, TAIL) for shape in ((end,), (end, ANYTHING), (ANYTHING, end))}


def save_model(learned: Learned, path: PathLike) -> None:
    document = {
        "format": _FORMAT,
        "version": _VERSION,
        "settings": asdict(learned.settings),
        "pending": learned.pending,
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
        with Path(path).open("rb") as file:
            # A graph given in a model's place may be huge, and shows what it is in its first bytes.
            opening = file.read(_OPENING_BYTES)
            if len(opening) == _OPENING_BYTES and b"{" not in opening:
                raise KgLnnError(f"{name} is not a kg-lnn model")
            document = json.loads(opening + file.read())
    except OSError as error:
        raise KgLnnError(f"cannot read {name}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise KgLnnError(f"{name} is damaged or not a kg-lnn model: it is not JSON ({error})") from error
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise KgLnnError(f"{name} is not a kg-lnn model")
    try:
        if count(document["version"], 1) > _VERSION:
            raise KgLnnError(f"{name} has format version {document['version']}, which needs a newer kg-lnn")
        return _decode(document)
    except KeyError as error:
        raise KgLnnError(f"{name} is damaged: {error} is missing") from error
    except (TypeError, ValueError, AttributeError, IndexError, RecursionError) as error:
        raise KgLnnError(f"{name} is damaged: {error}") from error


def _laid_out(value: Any, indent: str, key: str = "") -> Iterator[str]:
    """Indented JSON with each rule on a line of its own, so that two models diff by rule."""
    inner = indent + " "
    if key in ("rules", "definitions") and isinstance(value, list) and value:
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


def _encode_rules(rules: Rules) -> dict[str, Any]:
    shared = {
        "facts": rules.facts,
        "self_loops": rules.self_loops,
        "no_rule": rules.no_rule,
        "confidence": vars(rules.confidence),
    }
    if isinstance(rules, TemplateRules):
        definitions = [encode_definition(definition) for definition in rules.definitions]
        return {
            "kind": "template",
            **shared,
            "definitions": definitions,
            "rules": [_encode_statistics(s) for s in rules.branches],
        }
    entries: dict[Body, dict[str, Any]] = {body: {"body": _encode_body(body)} for body in rules.bodies}
    for task in TASKS:
        for grade, weight in rules.preds[task].signed():
            name = (
                "holds" if grade.offset is None else f"{'damped' if grade.damped else 'grade'} {grade.offset}"
            )
            entries[grade.body].setdefault(task, {})[name if weight > 0 else f"not {name}"] = abs(weight)
    return {
        "kind": "paths",
        **shared,
        "quality": rules.quality and asdict(rules.quality),
        "beta": {task: rules.preds[task].beta for task in TASKS},
        "rules": [
            entries[body] | _encode_statistics(statistics) for body, statistics in rules.bodies.items()
        ],
    }


def _encode_statistics(statistics: Statistics) -> dict[str, Any]:
    optional = {key: value for key in ("importance", "examples") if (value := getattr(statistics, key))}
    return {key: getattr(statistics, key) for key in (*_COUNTS, "count", "estimated")} | optional


def _encode_body(body: Body) -> dict[str, Any]:
    if isinstance(body, Chain):
        return {"chain": [[atom.predicate, *atom.variables] for atom in body.atoms]}
    if isinstance(body, Atom):
        return {"atom": [body.predicate, *body.variables]}
    return {"edges": body.variable} if isinstance(body, Edges) else {"same": [HEAD, TAIL]}


def _decode(document: dict[str, Any]) -> Learned:
    labels, prefixes = (
        {name: typed(text, str) for name, text in document[key].items()} for key in ("labels", "prefixes")
    )
    return Learned(
        _decode_settings(document["settings"]),
        Vocabulary(labels, prefixes),
        {name: _decode_rules(name, entry) for name, entry in document["relations"].items()},
        Origin.from_json(document["origin"]),
        texts(document["pending"]),
    )


def _decode_settings(entry: dict[str, Any]) -> Settings:
    if entry["effort"] not in EFFORTS:
        raise ValueError("the effort is unknown")
    max_rules = None if entry["max_rules"] is None else count(entry["max_rules"], 1)
    return Settings(
        count(entry["max_length"], 1),
        count(entry["seed"]),
        texts(entry["exclude"]),
        entry["effort"],
        max_rules,
    )


def _decode_rules(target: str, entry: dict[str, Any]) -> Rules:
    statistics = tuple(_decode_statistics(rule) for rule in typed(entry["rules"], list))
    shared: dict[str, Any] = {
        "facts": count(entry["facts"]),
        "self_loops": typed(entry["self_loops"], bool),
        "confidence": _decode_confidence(entry["confidence"]),
        "no_rule": None if entry["no_rule"] is None else typed(entry["no_rule"], str),
    }
    if entry["kind"] == "paths":
        bodies = [_decode_body(rule["body"]) for rule in entry["rules"]]
        if len(set(bodies)) < len(bodies):
            raise ValueError("a rule stands twice")
        quality = entry["quality"]
        return PathRules(
            bodies=dict(zip(bodies, statistics, strict=True)),
            preds={task: _decode_pred(entry, task, bodies) for task in TASKS},
            quality=None if quality is None else Quality(count(quality["queries"]), number(quality["mrr"])),
            **shared,
        )
    if entry["kind"] != "template":
        raise ValueError(f"unknown kind of rules {entry['kind']!r}")
    rules = TemplateRules(
        definitions=decode_definitions(target, entry["definitions"]), branches=statistics, **shared
    )
    if len(branches(rules.formula)) != len(statistics):
        raise ValueError("a template's rules do not match its branches")
    return rules


def _decode_statistics(rule: dict[str, Any]) -> Statistics:
    support, absent, absent_pca = (count(rule[key]) for key in _COUNTS)
    examples = tuple(texts(ends) for ends in rule.get("examples", ()))
    importance = number(rule.get("importance", 0), least=0)
    return Statistics(
        support,
        absent,
        absent_pca,
        count(rule["count"], 1),
        typed(rule["estimated"], bool),
        importance,
        examples,
    )


def _decode_pred(entry: dict[str, Any], task: Task, bodies: list[Body]) -> Pred:
    terms = [
        (body, name, weight)
        for body, rule in zip(bodies, entry["rules"], strict=True)
        for name, weight in rule.get(task, {}).items()
    ]
    weights = tuple(number(weight, least=0) for _, _, weight in terms)
    operands = tuple(_decode_operand(task, body, name) for body, name, _ in terms)
    return Pred(number(entry["beta"][task]), weights, operands)


def _decode_body(entry: dict[str, Any]) -> Body:
    ((kind, value),) = entry.items()
    if kind == "chain":
        chain = Chain(tuple(decode_atom(atom) for atom in value))
        if chain_of(steps_of(chain)) == chain:
            return chain
    elif kind == "atom" and (atom := decode_atom(value)).variables in _CONDITION_SHAPES:
        return atom
    elif kind == "edges" and value in (HEAD, TAIL):
        return Edges(value)
    elif kind == "same" and value == [HEAD, TAIL]:
        return Same()
    raise ValueError(f"{json.dumps(entry)[:200]} is no rule body")


def _decode_operand(task: Task, body: Body, name: str) -> Grade | Not[Grade]:
    plain = name.removeprefix("not ")
    damped = plain.startswith("damped ")
    if damped and (task == "fact" or not is_path(body)):
        raise ValueError("only a path in a ranking can be damped")
    offset = None if plain == "holds" else count(int(plain.removeprefix("damped " if damped else "grade ")))
    grade = Grade(body, offset, damped)
    return grade if plain == name else Not(grade)


def _decode_confidence(entry: dict[str, Any]) -> ConfidenceMap:
    scores, confidences = ([number(value) for value in entry[key]] for key in ("scores", "confidences"))
    rising = scores == sorted(scores) and [0, *confidences, 1] == sorted([0, *confidences, 1])
    if not (rising and len(scores) == len(confidences) > 0):
        raise ValueError("the confidence map does not rise from 0 to 1")
    return ConfidenceMap(tuple(scores), tuple(confidences))
