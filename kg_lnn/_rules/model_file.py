"""The JSON model file, which docs/formats.md describes. Every released version must stay readable."""

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike, replacing
from kg_lnn._base.json_fields import count, number, texts, typed
from kg_lnn._graph.names import Vocabulary
from kg_lnn._graph.origin import Origin
from .codec import (
    decode_clause,
    decode_constraint,
    decode_definitions,
    decode_formula,
    encode_definition,
    encode_formula,
)
from .formulas import atoms_in, branches, nodes_in
from .model import (
    CONSTRAINT_SOURCES,
    EFFORTS,
    PLAIN_RANKING,
    RULE_SETS,
    TASKS,
    Baseline,
    Comparison,
    ConfidenceMap,
    Evidence,
    Learned,
    MinedRules,
    Quality,
    Rules,
    Settings,
    Statistics,
    Task,
    TemplateRules,
)
from .tree import (
    ANYTHING,
    FIGURES,
    HEAD,
    KIND_NAMES,
    TAIL,
    And,
    Atom,
    Body,
    Constants,
    Edges,
    Grade,
    Not,
    Or,
    Pred,
    RelationHead,
    Same,
    Slot,
    Theory,
    chain_of,
    is_path,
    steps_of,
)

_FORMAT, _VERSION = "kg-lnn model", 3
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
    if learned.constraints:
        document["constraints"] = [asdict(one) | asdict(its) for one, its in learned.constraints.items()]
    if learned.begun_on:
        document["begun_on"] = learned.begun_on
    with replacing(path) as file:
        file.writelines(piece.encode() for piece in _laid_out(document, ""))
        file.write(b"\n")


def fingerprint(learned: Learned) -> str:
    """Tells models apart by what they infer. Users' samples hold it, so it must stay the same for a stored model."""
    rules = {
        name: [*rules.confidence.scores, *rules.confidence.confidences, *_fact_weights(rules)]
        for name, rules in learned.relations.items()
    }
    constraints = sorted(
        [one.kind, *one.predicates, *[str(one.most)] * (one.most > 1)] for one in learned.constraints
    )
    figures = {name: [f"{number + 0.0:.5f}" for number in own] for name, own in rules.items()}
    # Different clauses with the same counts have the same weights.
    atoms = {
        name: [[atom.predicate, *atom.variables] for one in own.theory.clauses for atom in atoms_in(one)]
        for name, own in learned.relations.items()
        if isinstance(own, MinedRules) and own.theory
    }
    return hashlib.sha256(json.dumps([figures, atoms, constraints], sort_keys=True).encode()).hexdigest()[:12]


def _fact_weights(rules: Rules) -> list[float]:
    if isinstance(rules, TemplateRules):
        nodes = (node for node in nodes_in(rules.formula) if isinstance(node, And | Or | Slot))
        return [weight for node in nodes for weight in node.weights]
    return list(rules.theory.weights) if rules.theory else sorted(w for _, w in rules.preds["fact"].signed())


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
    if key in ("rules", "definitions", "clauses", "constraints") and isinstance(value, list) and value:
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
    entries: dict[Body, dict[str, Any]] = {body: {"body": encode_formula(body)} for body in rules.bodies}
    for task in TASKS:
        for grade, weight in rules.preds[task].signed():
            name = (
                "holds" if grade.offset is None else f"{'damped' if grade.damped else 'grade'} {grade.offset}"
            )
            name = f"{grade.figure}: {name}" if grade.figure else name
            entries[grade.body].setdefault(task, {})[name if weight > 0 else f"not {name}"] = abs(weight)
    return {
        "kind": "paths",
        **shared,
        "quality": rules.quality
        and {key: value for key, value in vars(rules.quality).items() if value is not None},
        **({"head": KIND_NAMES[rules.kind]} if rules.kind is not RelationHead else {}),
        **({"tag": rules.tag} if rules.tag else {}),
        **({"labelled": True} if rules.is_labelled else {}),
        **({"baseline": asdict(rules.baseline)} if rules.baseline else {}),
        **({"comparison": asdict(rules.comparison)} if rules.comparison else {}),
        **({"theory": _encode_theory(rules.theory, rules.clauses)} if rules.theory else {}),
        "beta": {task: rules.preds[task].beta for task in TASKS},
        "rules": [
            entries[body] | _encode_statistics(statistics) for body, statistics in rules.bodies.items()
        ],
    }


def _encode_theory(theory: Theory, statistics: tuple[Statistics, ...]) -> dict[str, Any]:
    clauses = [
        {
            "weight": weight,
            "ranking": counts.ranking,
            "body": encode_formula(clause),
            **_encode_statistics(counts),
        }
        for weight, clause, counts in zip(theory.weights, theory.clauses, statistics, strict=True)
    ]
    return {"beta": theory.beta, "clauses": clauses}


def _decode_theory(entry: dict[str, Any]) -> dict[str, Any]:
    """The fields of `MinedRules` that version 1 lacks."""
    kind = {name: kind for kind, name in KIND_NAMES.items()}[entry.get("head", "relation")]
    fields: dict[str, Any] = {"kind": kind, "tag": typed(entry.get("tag", ""), str)}
    fields["is_labelled"] = typed(entry.get("labelled", False), bool)
    if baseline := entry.get("baseline"):
        fields["baseline"] = Baseline(
            count(baseline["nodes"]), number(baseline["most_common"]), number(baseline["theory"])
        )
    if "comparison" in entry:
        fields["comparison"] = Comparison(*(number(entry["comparison"][key]) for key in ("short", "wide")))
    if "theory" in entry:
        clauses = typed(entry["theory"]["clauses"], list)
        weights = tuple(number(clause["weight"], least=0) for clause in clauses)
        bodies = tuple(decode_clause(clause["body"], kind) for clause in clauses)
        fields["theory"] = Theory(number(entry["theory"]["beta"]), weights, bodies)
        fields["clauses"] = tuple(
            replace(_decode_statistics(one), ranking=number(one.get("ranking", PLAIN_RANKING), least=0))
            for one in clauses
        )
    return fields


def _encode_statistics(statistics: Statistics) -> dict[str, Any]:
    optional = {key: value for key in ("importance", "examples") if (value := getattr(statistics, key))}
    return {key: getattr(statistics, key) for key in (*_COUNTS, "count", "estimated")} | optional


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
        {
            decode_constraint(one): _decode_evidence(one)
            for one in typed(document.get("constraints", []), list)
        },
        texts(document.get("begun_on", [])),
    )


def _decode_evidence(entry: dict[str, Any]) -> Evidence:
    if entry["source"] not in CONSTRAINT_SOURCES:
        raise ValueError("a constraint's source is unknown")
    expected = None if entry["expected"] is None else number(entry["expected"], least=0)
    return Evidence(entry["source"], count(entry["cases"]), count(entry["violations"]), expected)


def _decode_settings(entry: dict[str, Any]) -> Settings:
    if entry["effort"] not in EFFORTS:
        raise ValueError("the effort is unknown")
    if (rule_set := entry.get("rule_set", "wide")) not in RULE_SETS:
        raise ValueError("the rule set is unknown")
    max_rules = None if entry["max_rules"] is None else count(entry["max_rules"], 1)
    return Settings(
        count(entry["max_length"], 1),
        count(entry["seed"]),
        texts(entry["exclude"]),
        entry["effort"],
        max_rules,
        rule_set,
    )


def _decode_quality(entry: dict[str, Any]) -> Quality:
    baseline = number(entry["baseline"]) if "baseline" in entry else None
    return Quality(count(entry["queries"]), number(entry["mrr"]), baseline)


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
        return MinedRules(
            bodies=dict(zip(bodies, statistics, strict=True)),
            preds={task: _decode_pred(entry, task, bodies) for task in TASKS},
            quality=None if quality is None else _decode_quality(quality),
            **_decode_theory(entry),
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
    if list(entry) == ["constants"] and entry["constants"] in (HEAD, TAIL):
        return Constants(entry["constants"])
    body = decode_formula(entry, {})
    if isinstance(body, And) and chain_of(steps_of(body)) == body:
        return body
    if isinstance(body, Same | Edges) or (isinstance(body, Atom) and body.variables in _CONDITION_SHAPES):
        return body
    raise ValueError(f"{json.dumps(entry)[:200]} is no rule body")


def _decode_operand(task: Task, body: Body, name: str) -> Grade | Not[Grade]:
    figure, _, plain = name.removeprefix("not ").rpartition(": ")
    if figure not in (FIGURES * (task != "fact") if isinstance(body, Constants) else ("",)):
        raise ValueError("only the rules with a constant have figures, and only in a ranking")
    damped = plain.startswith("damped ")
    if damped and (task == "fact" or not is_path(body)):
        raise ValueError("only a path in a ranking can be damped")
    offset = None if plain == "holds" else count(int(plain.removeprefix("damped " if damped else "grade ")))
    grade = Grade(body, offset, damped, figure)
    return Not(grade) if name.startswith("not ") else grade


def _decode_confidence(entry: dict[str, Any]) -> ConfidenceMap:
    scores, confidences = ([number(value) for value in entry[key]] for key in ("scores", "confidences"))
    rising = scores == sorted(scores) and [0, *confidences, 1] == sorted([0, *confidences, 1])
    if not (rising and len(scores) == len(confidences) > 0):
        raise ValueError("the confidence map does not rise from 0 to 1")
    return ConfidenceMap(tuple(scores), tuple(confidences))
