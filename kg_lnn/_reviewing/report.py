"""Gathers what the review page shows, and writes the page."""

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib import resources
from typing import Any

import jinja2
import numpy as np

from .._arrays import Floats, Ints
from .._files import PathLike, replacing
from .._inference.engine import Engine
from .._inference.evaluation import CONFIDENCES, evaluate
from .._inference.given import matched
from .._learned import PathRules
from .._names import TYPE_RELATION, Node, Triple, node_text
from .._printing import list_rules
from .._progress import track
from .._results import Fact
from .review import Review

_KNOWN_FACTS_SCORED = 200  # of each relation
_PATHS_DRAWN, _OTHER_RULES_LISTED = 4, 4


def write_report(
    engine: Engine,
    path: PathLike,
    relations: list[str],
    min_confidence: float,
    top: int,
    test: Sequence[Triple | Fact],
    review: Review,
    threads: int,
) -> None:
    measured = evaluate(engine, test, (), threads) if test else None
    best, inferred, counts = {}, {}, np.zeros((2, len(CONFIDENCES)))
    with track("Inferring", len(relations)) as advance:
        for name in relations:
            best[name], inferred[name], by_confidence = _survey(engine, name, min_confidence, top, threads)
            counts += by_confidence
            advance(1)
    data = {
        "minConfidence": min_confidence,
        "tested": measured is not None,
        "relations": [_relation(engine, name, inferred[name], measured) for name in relations],
        "curve": measured["by_confidence"] if measured else _curve(engine, relations, counts),
        "rules": [
            [i, r.text, r.weight, r.importance, r.support, round(r.confidence, 3), r.estimated, r.examples]
            for i, name in enumerate(relations)
            for r in list_rules(name, engine.learned.relations[name], engine.learned.shown)
        ],
        "facts": _facts(engine, relations, best, top),
        "decisions": [
            [decision, *map(node_text, _as_written(engine, fact))]
            for decision, facts in (("accept", review.accepted), ("reject", review.rejected))
            for fact in matched(engine, facts)
        ],
        "rulesOff": list(review.rules_off),
    }
    with replacing(path) as file:
        file.write(_page(data).encode())


def _survey(
    engine: Engine, relation: str, min_confidence: float, top: int, threads: int
) -> tuple[Floats, int, Floats]:
    """The best rows of (head, tail, score), the number inferred, and [new or known, confidence]: how many reach it."""
    confidence = engine.learned.relations[relation].confidence
    cutoffs = np.array([confidence.cutoff(least) for least in CONFIDENCES])
    best, inferred, counts = np.empty((0, 3)), 0, np.zeros((2, len(cutoffs)))
    for batch in engine.new_pairs(relation, min(min_confidence, CONFIDENCES[0]), threads):
        counts[0] += (batch[2][:, None] >= cutoffs).sum(axis=0)
        passing = np.column_stack(batch)[batch[2] >= confidence.cutoff(min_confidence)]
        best, inferred = np.concatenate([best, passing]), inferred + len(passing)
        best = best[np.argsort(-best[:, 2], kind="stable")[:top]]
    known: Ints = engine.known_pairs(relation)
    if len(known) and np.isfinite(cutoffs).any():
        scores = engine.predictor(relation).scores(*known[:: 1 + len(known) // _KNOWN_FACTS_SCORED].T)
        counts[1] = (scores[:, None] >= cutoffs).mean(axis=0) * len(known)
    return best, inferred, counts


def _curve(engine: Engine, relations: list[str], counts: Floats) -> list[dict[str, Any]]:
    """Without test facts, the graph's own stand in for them, each scored with itself hidden."""
    facts = max(1, sum(len(engine.known_pairs(name)) for name in relations))
    return [
        {
            "min_confidence": least,
            "inferred": int(new),
            "precision": known / (known + new) if known + new else None,
            "recall": known / facts,
        }
        for least, new, known in zip(CONFIDENCES, *counts.tolist(), strict=True)
    ]


def _relation(engine: Engine, name: str, inferred: int, measured: dict[str, Any] | None) -> dict[str, Any]:
    rules = engine.learned.relations[name]
    mrr = rules.quality.mrr if isinstance(rules, PathRules) and rules.quality else None
    if measured:
        mrr = measured["by_relation"].get(name, {}).get("mrr")
    return {
        "name": engine.learned.shown[name],
        "facts": rules.facts,
        "mrr": mrr,
        "inferred": inferred,
        "noRule": rules.no_rule,
    }


def _facts(engine: Engine, relations: list[str], best: dict[str, Floats], top: int) -> list[dict[str, Any]]:
    turns = sorted((rank, i) for i, name in enumerate(relations) for rank in range(len(best[name])))[:top]
    facts = []
    with track("Explaining", len(turns)) as advance:
        for rank, i in sorted(turns, key=lambda turn: turn[::-1]):
            head, tail, score = best[relations[i]][rank].tolist()
            facts.append({"relation": i, **_explained(engine, relations[i], int(head), int(tail), score)})
            advance(1)
    return facts


def _explained(engine: Engine, relation: str, head: int, tail: int, score: float) -> dict[str, Any]:
    def shown(name: Node) -> str:
        return engine.source.vocabulary.labels.get(name) or node_text(name)

    ends = engine.graph.entities[head], engine.graph.entities[tail]
    rules = sorted(
        engine.predictor(relation).breakdown(head, tail, 1, _PATHS_DRAWN).contributions,
        key=lambda one: -abs(one.contribution),
    )
    drawn = [one for one in rules if one.paths and one.contribution > 0]
    listed = [*drawn, *[one for one in rules if one not in drawn][:_OTHER_RULES_LISTED]]
    return {
        "key": [node_text(name) for name in _as_written(engine, (ends[0], relation, ends[1]))],
        "ends": [shown(end) for end in ends],
        "confidence": round(float(engine.confidences(relation, np.array([score]))[0]), 3),
        "score": round(score, 3),
        "rules": [
            {
                "text": one.rule,
                "adds": round(one.contribution, 3),
                "count": one.count,
                "path": [
                    [node_text(h), shown(h), engine.learned.shown.get(r, r), node_text(t), shown(t)]
                    for path in one.paths[: one.contribution > 0]
                    for h, r, t in path
                ],
            }
            for one in listed
        ],
    }


def _as_written(engine: Engine, fact: Triple) -> Triple:
    return (fact[0], TYPE_RELATION, fact[2]) if fact[1] in engine.types else fact


def _page(data: dict[str, Any]) -> str:
    """The page's policy allows its own script and nothing else, so it can make no request."""
    html, style, script = (
        resources.files(__package__).joinpath(f"page.{kind}").read_text("utf-8")
        for kind in ("html", "css", "js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment = jinja2.Environment(autoescape=True, keep_trailing_newline=True)
    environment.policies["json.dumps_function"], environment.policies["json.dumps_kwargs"] = (
        json.dumps,
        {"separators": (",", ":")},
    )
    return environment.from_string(html).render(data=data, style=style, script=script, digest=digest)
