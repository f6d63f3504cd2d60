"""Gathers what the review page shows, and writes the page."""

import base64
import hashlib
import json
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import Any

import jinja2

from kg_lnn._base.files import PathLike, replacing
from kg_lnn._graph.names import node_text
from kg_lnn._grounding.mirrors import storage_of
from kg_lnn._inference.engine import Engine
from kg_lnn._inference.examples import with_examples
from kg_lnn._review.findings import check
from kg_lnn._rules.listing import list_rules
from kg_lnn._rules.model import CutOffs, Learned
from kg_lnn._rules.spellings import RuleSet
from kg_lnn._rules.switching import ModelNames, Storage, rules_lost
from .binomial import RISK, STARTS, STRIDE
from .decisions import Review
from .finding_text import describe
from .reasons import with_reasons
from .sampling import Sample, decided
from .survey import Survey

_MOST_FINDINGS = 2000
_SCRIPTS = (
    "elements",
    "table",
    "review-file",
    "decisions",
    "reasons",
    "quality",
    "sample",
    "findings",
    "page",
)


def write_report(
    path: PathLike,
    whole: Learned,
    engine: Engine,
    targets: list[str],
    least: CutOffs,
    surveyed: Survey,
    review: Review,
    threads: int,
    sample: Sample | None = None,
    precision: float = 0.9,
) -> None:
    """`whole` is the model before the `review` switched rules off, and `engine` has it after."""
    findings = check(engine, threads, review)
    listed = findings[:_MOST_FINDINGS]
    with_all_rules = engine if engine.learned is whole else Engine(whole, engine.source, engine.graph)
    data = {
        "minConfidence": least.confidence,
        "cutOffs": str(least),
        "confidences": surveyed.confidences,
        "warnings": surveyed.warnings,
        "relations": surveyed.targets,
        "rules": list(_rules(with_all_rules, targets)),
        "facts": with_reasons(engine, targets, sample.facts if sample else surveyed.best)
        + [
            one | {"wasRejected": True}
            for one in with_reasons(engine, targets, [] if sample else surveyed.rejected)
        ],
        "isTested": surveyed.is_tested,
        "sample": sample
        and {"mark": sample.draw.mark, "among": sample.among, "ranks": sample.ranks, "precision": precision}
        | {"risk": RISK, "starts": STARTS, "stride": STRIDE},
        "marks": [] if sample else [draw.mark for draw in review.draws],
        "decisions": [
            [decision, *map(node_text, fact)] for fact, decision in decided(engine, review).items()
        ],
        "rulesOff": list(dict.fromkeys(_as_printed(whole, review, storage_of(engine.graph)))),
        "rulesAccepted": review.rules_accepted,
        "rulesOn": review.rules_on,
        "findingDecisions": dict(review.findings),
        "findingCount": sum(not one.decision for one in findings),
        "findingsLeft": len(findings) - len(listed),
        "findings": [
            {
                "id": one.id,
                "byFacts": one.decision * (not review.findings.keys() >= set(one.id.split())),
                **text._asdict(),
            }
            for one, text in zip(listed, describe(engine, listed), strict=True)
        ],
    }
    data["id"] = hashlib.sha256(json.dumps(data).encode()).hexdigest()[:16]
    with replacing(path) as file:
        file.write(_page(data).encode())


def _rules(engine: Engine, targets: list[str]) -> Iterator[Sequence[object]]:
    """As rows, since a page may hold tens of thousands."""
    learned = engine.learned
    for i, name in enumerate(targets):
        for rule in with_examples(engine, name, list_rules(name, learned.relations[name], learned.shown)):
            weight = -rule.weight if rule.negated else rule.weight
            figures = weight, rule.importance, rule.support, round(rule.confidence, 3), rule.estimated
            yield [i, rule.text, *figures, rule.examples, rule.adjustment, rule.words]


def _as_printed(learned: Learned, review: Review, storage: Storage) -> Iterator[str]:
    """The page knows a rule by its text, so those that are off are spelled as the model lists them."""
    for text in review.rules_off:
        lost = rules_lost(learned, text, storage, review.rules_accepted)
        yield from lost if RuleSet(lost, ModelNames(learned)).covers_text(text) else [text, *lost]


def _page(data: dict[str, Any]) -> str:
    """The page's policy allows its own script and nothing else, so it can make no request."""

    def read(name: str) -> str:
        return resources.files(__package__).joinpath("page", name).read_text("utf-8")

    script = "".join(read(f"{name}.js") for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment = jinja2.Environment(autoescape=True, keep_trailing_newline=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    template = environment.from_string(read("page.html"))
    return template.render(data=data, style=read("page.css"), script=script, digest=digest)
