"""The JSON model file, which docs/formats.md describes. Every released version must stay readable."""

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from msgspec import Struct, convert, structs, to_builtins

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike, replacing
from kg_lnn._graph.names import Vocabulary
from kg_lnn._graph.origin import Origin
from . import migration
from .codec import (
    decode_clause,
    decode_constraint,
    decode_definitions,
    decode_formula,
    encode_definition,
    encode_formula,
)
from .formulas import atoms_in, nodes_in
from .model import (
    TASKS,
    Baseline,
    Comparison,
    ConfidenceMap,
    Count,
    Evidence,
    Learned,
    Matches,
    Number,
    Odds,
    Positive,
    Quality,
    Rules,
    Settings,
    Share,
    Statistics,
    Task,
    Weight,
)
from .network import branches_of
from .salvaging import salvaged
from .schema import Axiom, Shape
from .tree import (
    ANYTHING,
    FIGURES,
    HEAD,
    KIND_NAMES,
    TAIL,
    And,
    Atom,
    Body,
    Branch,
    ClassHead,
    Clause,
    Constants,
    Edges,
    Grade,
    HeadKind,
    Not,
    Or,
    Pred,
    RelationHead,
    Same,
    Slot,
    chain_of,
    is_path,
    steps_of,
)

_FORMAT, _VERSION = "kg-lnn model", 6
_OPENING_BYTES = 1000
_CONDITION_SHAPES = {shape for end in (HEAD, TAIL) for shape in ((end,), (end, ANYTHING), (ANYTHING, end))}


class _Target(Struct):
    """What the file has for one target. The fields after `labelled` are those of `Rules`."""

    beta: dict[Task, Number]
    rules: list[dict[str, Any]]
    definitions: list[Any] = []
    head: str = "relation"
    labelled: bool = False
    facts: Count = 0
    self_loops: bool = False
    confidence: ConfidenceMap = ConfidenceMap()
    no_rule: str | None = None
    quality: Quality | None = None
    ranking_odds: Odds | None = None
    comparison: Comparison | None = None
    baseline: Baseline | None = None
    tags: dict[str, str] = {}
    tag: str = ""
    alpha: Share = Rules.alpha
    max_weight: Weight | None = None
    matches: Matches = ""


_PLAIN_FIELDS = _Target.__struct_fields__[5:]


def save_model(learned: Learned, path: PathLike) -> None:
    """It never writes what cannot be read. A part that could not be is left out, with a warning."""
    if _fault(content := model_bytes(learned)):
        content = model_bytes(salvaged(learned, lambda part: _fault(model_bytes(part))))
        parse_model(content, "the model to save")
    with replacing(path) as file:
        file.write(content)


def _fault(content: bytes) -> str | None:
    try:
        parse_model(content, "it")
    except KgLnnError as error:
        return str(error.__cause__)
    return None


def model_bytes(learned: Learned) -> bytes:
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
        document["constraints"] = [asdict(one) | _set_fields(its) for one, its in learned.constraints.items()]
    if learned.shapes:
        document["shapes"] = [_set_fields(one) | _set_fields(its) for one, its in learned.shapes.items()]
    if learned.axioms:
        document["axioms"] = list(map(_set_fields, learned.axioms))
    if learned.begun_on:
        document["begun_on"] = learned.begun_on
    return "".join([*_laid_out(document, ""), "\n"]).encode()


def _set_fields(entry: Any) -> dict[str, Any]:
    return {one.name: value for one in fields(entry) if (value := getattr(entry, one.name)) != one.default}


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
        name: [[atom.predicate, *atom.variables] for one in own.weights(Clause) for atom in atoms_in(one)]
        for name, own in learned.relations.items()
        # The second is a theory whose clauses are all switched off.
        if own.weights(Clause) or (own.outputs["fact"] == Pred(1.0, (), ()) and own.confidence.scores[1:])
    }
    return hashlib.sha256(json.dumps([figures, atoms, constraints], sort_keys=True).encode()).hexdigest()[:12]


def _fact_weights(rules: Rules) -> list[float]:
    branches = rules.weights(Branch)
    inner = [
        w
        for one in branches
        for node in nodes_in(one)
        if isinstance(node, And | Or | Slot)
        for w in node.weights
    ]
    inner += [
        w
        for one in rules.weights(Clause)
        for gate in filter(None, one.gates)
        for w in (gate.beta, *gate.weights)
    ]
    outer = [weight for one, weight in branches.items() if not one.is_whole or weight != 1]
    return [*inner, *outer, *rules.weights(Clause).values()] or sorted(
        w for _, w in rules.outputs["fact"].signed()
    )


def load_model(path: PathLike) -> Learned:
    name = os.fspath(path)
    try:
        with Path(path).open("rb") as file:
            # A graph given in a model's place may be huge, and shows what it is in its first bytes.
            opening = file.read(_OPENING_BYTES)
            if len(opening) == _OPENING_BYTES and b"{" not in opening:
                raise KgLnnError(f"{name} is not a kg-lnn model")
            return parse_model(opening + file.read(), name)
    except OSError as error:
        raise KgLnnError(f"cannot read {name}: {error.strerror}") from error


def parse_model(content: bytes, name: str) -> Learned:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise KgLnnError(f"{name} is damaged or not a kg-lnn model: it is not JSON ({error})") from error
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise KgLnnError(f"{name} is not a kg-lnn model")
    try:
        if convert(document["version"], Positive) > _VERSION:
            raise KgLnnError(f"{name} has format version {document['version']}, which needs a newer kg-lnn")
        return _decode(document)
    except KeyError as error:
        raise KgLnnError(f"{name} is damaged: {error} is missing") from error
    except (TypeError, ValueError, AttributeError, IndexError, RecursionError) as error:
        raise KgLnnError(f"{name} is damaged: {error}") from error


def _laid_out(value: Any, indent: str, key: str = "") -> Iterator[str]:
    """Indented JSON with each rule on a line of its own, so that two models diff by rule."""
    inner = indent + " "
    if (
        key in ("rules", "definitions", "constraints", "shapes", "axioms")
        and isinstance(value, list)
        and value
    ):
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
    entries: dict[Body, dict[str, Any]] = {body: {"body": encode_formula(body)} for body in rules.bodies}
    outputs = {task: rules.outputs[task] for task in TASKS if task in rules.outputs}
    for task, output in outputs.items():
        for grade, weight in output.signed():
            name = (
                "holds" if grade.offset is None else f"{'damped' if grade.damped else 'grade'} {grade.offset}"
            )
            name = "not " * (weight < 0) + f"{grade.figure}: " * bool(grade.figure) + name
            own = entries[grade.body].setdefault(task, {})
            own[name] = own.get(name, 0) + abs(weight)
    template = next((body.definitions for body in rules.bodies if isinstance(body, Branch)), ())
    target = _Target(
        {task: output.beta for task, output in outputs.items()},
        [entries[body] | _stated(counts) for body, counts in rules.bodies.items()],
        [encode_definition(one) for one in template],
        KIND_NAMES[rules.kind],
        rules.is_labelled,
        *(getattr(rules, name) for name in _PLAIN_FIELDS),
    )
    blank = _Target({}, [])
    stated = {name: value for name, value in structs.asdict(target).items() if value != getattr(blank, name)}
    entry: dict[str, Any] = to_builtins(stated)
    entry["rules"] = entry.pop("rules", [])  # They come last.
    return entry


def _stated(counts: Statistics) -> dict[str, Any]:
    own: dict[str, Any] = to_builtins(counts)
    return {name: value for name, value in own.items() if value or name not in ("importance", "examples")}


def _decode(document: dict[str, Any]) -> Learned:
    is_current = document["version"] >= 4
    return Learned(
        convert(({} if is_current else migration.SETTINGS) | document["settings"], Settings),
        Vocabulary(
            convert(document["labels"], dict[str, str]), convert(document["prefixes"], dict[str, str])
        ),
        {
            name: _decode_rules(name, entry) if is_current else migration.migrated(name, entry, _decode_rules)
            for name, entry in document["relations"].items()
        },
        Origin.from_json(document["origin"]),
        convert(document["pending"], tuple[str, ...]),
        {
            decode_constraint(one): convert(one, Evidence)
            for one in convert(document.get("constraints", []), list)
        },
        convert(document.get("begun_on", []), tuple[str, ...]),
        {convert(one, Shape): convert(one, Evidence) for one in convert(document.get("shapes", []), list)},
        convert(document.get("axioms", []), tuple[Axiom, ...]),
    )


def _decode_rules(name: str, entry: dict[str, Any]) -> Rules:
    target = convert(entry, _Target)
    kind, curve = {word: kind for kind, word in KIND_NAMES.items()}[target.head], target.confidence
    if not 0 < len(curve.scores) == len(curve.confidences) or any(
        list(points) != sorted(points) for points in (curve.scores, curve.confidences)
    ):
        raise ValueError("the confidence map does not rise from 0 to 1")
    branches = branches_of(decode_definitions(name, target.definitions)) if target.definitions else []
    if branches and kind is not (RelationHead if branches[0].head.variables[1:] else ClassHead):
        raise ValueError("a template's head does not fit its target")
    bodies = [_decode_body(rule["body"], kind, branches) for rule in target.rules]
    outputs = {task: _decode_output(target, task, bodies) for task in target.beta}
    # The evaluator and the queries list a target's candidates by one way of grounding.
    if (
        len({(isinstance(g.body, Clause), isinstance(g.body, Branch)) for g, _ in outputs["fact"].signed()})
        > 1
    ):
        raise ValueError("the output for facts mixes clauses, branches and paths")
    return Rules(
        bodies=dict(zip(bodies, convert(target.rules, list[Statistics]), strict=True)),
        outputs=outputs,
        kind=kind,
        is_labelled=target.labelled,
        **{field: getattr(target, field) for field in _PLAIN_FIELDS},
    )


def _decode_output(target: _Target, task: Task, bodies: list[Body]) -> Pred:
    terms = [
        (body, name, weight)
        for body, rule in zip(bodies, target.rules, strict=True)
        for name, weight in rule.get(task, {}).items()
    ]
    weights = convert([weight for _, _, weight in terms], tuple[Weight, ...])
    return Pred(
        target.beta[task], weights, tuple(_decode_operand(task, body, name) for body, name, _ in terms)
    )


def _decode_body(entry: dict[str, Any], kind: HeadKind, branches: list[Branch]) -> Body:
    if "and" in entry:
        return decode_clause(entry, kind)
    if "branch" in entry:
        return branches[convert(entry["branch"], Count)]
    if kind is RelationHead:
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
    if isinstance(body, Clause | Branch) and name != "holds":
        raise ValueError("a clause or a branch has no grades, and no negative weight")
    damped = plain.startswith("damped ")
    if damped and (task == "fact" or not is_path(body)):
        raise ValueError("only a path in a ranking can be damped")
    offset = (
        None
        if plain == "holds"
        else convert(int(plain.removeprefix("damped " if damped else "grade ")), Count)
    )
    grade = Grade(body, offset, damped, figure)
    return Not(grade) if name.startswith("not ") else grade
