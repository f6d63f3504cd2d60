"""Chooses the facts that a judged sample supports at a wanted precision."""

import logging
from collections.abc import Callable, Iterable

import numpy as np

from kg_lnn._base.arrays import Bools, Floats
from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import command, option
from kg_lnn._graph.names import Triple
from kg_lnn._inference.engine import Engine
from kg_lnn._inference.results import Fact, Support
from kg_lnn._inference.stream import FactStream
from kg_lnn._rules.model import CutOffs
from kg_lnn._rules.model_file import fingerprint
from .binomial import judged_length, lowest_cutoff, more_needed, supported_precision
from .decisions import Review
from .draws import Draw

_log = logging.getLogger("kg_lnn")


def check_precision(precision: float) -> None:
    if not 0 < precision < 1:
        raise KgLnnError(f"precision must be above 0 and below 1, not {precision}")


def precise_stream(
    engine: Engine,
    stream: Callable[[CutOffs, Review, bool], FactStream],
    review: Review,
    precision: float,
    asked: CutOffs,
    explain: bool,
) -> FactStream:
    """`stream` infers from some cut-offs, under a review, with reasons or without.

    A rejection may free a rival. That one had no chance to be drawn, so it stays out.
    """
    check_precision(precision)
    draw = _own_draw(engine, review)
    least = CutOffs(*map(max, draw.least, asked))
    facts, support = _supported(engine, stream(least, Review(), False), review, draw, precision)
    reviewed = stream(least, review, explain)
    reviewed._restrict(facts, support)
    return reviewed


def verdicts(engine: Engine, review: Review) -> tuple[list[Triple], list[Triple]]:
    """The accepted and the rejected facts that were drawn at random. Those that a reviewer chose measure nothing."""

    def drawn(facts: Iterable[Triple]) -> list[Triple]:
        matched = engine.matched(facts if review.draws else (), entities=False, relations=False)
        return [fact for fact in matched if any(draw.position(fact) <= draw.last for draw in review.draws)]

    return drawn(review.accepted), drawn(review.rejected)


def _own_draw(engine: Engine, review: Review) -> Draw:
    """The review's sample of this model. Raises KgLnnError if it has none, or several."""
    if not review.draws:
        raise KgLnnError(
            f"a precision needs a review file that {command('sample')} drew, with its column 'sample'; "
            "facts that a reviewer chose are no sample"
        )
    model = fingerprint(engine.learned)
    own = [draw for draw in review.draws if draw.model == model]
    if not own:
        raise KgLnnError(
            "the sample was drawn from another model, or with other rules or constraints switched off; "
            f"draw a new one by {command('sample')} with {option('review')}, which keeps your decisions"
        )
    if len({(draw.seed, draw.least) for draw in own}) > 1:
        raise KgLnnError("the review file holds samples of different seeds or cut-offs; keep the mark of one")
    return max(own)


def _supported(
    engine: Engine, inferred: Iterable[Fact], review: Review, draw: Draw, precision: float
) -> tuple[set[Triple], Support]:
    """`inferred` are the new facts as if none had been decided on. Raises KgLnnError if no cut-off is supported.

    A fact that was passed over counts as wrong, since a reviewer may have passed over the doubtful ones.
    """
    confidence_of = {(fact.head, fact.relation, fact.tail): fact.confidence for fact in inferred}
    accepted, rejected = (
        set(engine.matched(facts, entities=False, relations=False))
        for facts in (review.accepted, review.rejected)
    )
    positions = {fact: draw.position(fact) for fact in confidence_of}
    order = sorted(positions, key=positions.__getitem__)
    drawn = [fact for fact in order if positions[fact] <= draw.last]
    sample = drawn[
        : judged_length(np.array([fact in accepted or fact in rejected for fact in drawn], np.bool_))
    ]
    judged = (accepted | rejected).intersection(sample)
    if not drawn:
        raise KgLnnError("none of the drawn facts is new in this graph, for these targets; draw a new sample")
    if not sample:
        is_begun = not (accepted | rejected).isdisjoint(drawn)
        problem = (
            "the first drawn fact has no" if is_begun else f"none of the {len(drawn):,} drawn facts has a"
        )
        raise KgLnnError(f"{problem} decision; write accept or reject beside each, from the top")
    if len(sample) > len(judged):
        _log.warning(
            "%d drawn facts have no decision though later ones do, so they count as wrong. If the graph or the "
            "options have changed, %s with %s lists them",
            len(sample) - len(judged),
            command("sample"),
            option("review"),
        )
    cutoffs = np.unique(list(confidence_of.values()))
    confidences = np.array([confidence_of[fact] for fact in sample])
    is_right = np.array([fact in accepted for fact in sample])
    cutoff = lowest_cutoff(cutoffs, confidences, is_right, precision)
    if cutoff is None:
        in_order = np.array([confidence_of[fact] for fact in order])
        raise KgLnnError(_shortfall(in_order, is_right, precision, len(drawn)))
    above = is_right[confidences >= cutoff]
    return (
        {fact for fact, confidence in confidence_of.items() if confidence >= cutoff} | accepted,
        Support(float(cutoff), len(above), int(above.sum())),
    )


def _shortfall(confidences: Floats, is_right: Bools, precision: float, drawn: int) -> str:
    """`confidences` are those of all new facts, in the order in which they are drawn."""
    judged, own = len(is_right), confidences[: len(is_right)]
    text = f"the sample does not support a precision of {precision:g}, so nothing was written. "
    text += f"{is_right.sum():,} of its {judged:,} facts are right"
    if best := supported_precision(own, is_right, precision):
        above = np.sum(confidences >= (lowest_cutoff(confidences, own, is_right, best) or 0))
        some = f"the {above:,} most confident of" if above < len(confidences) else "all"
        text += f", which supports {best:.2f} for {some} {len(confidences):,}"
    if judged == len(confidences):
        return f"{text}. There are no more to draw, so use the review without a precision"
    more = more_needed(confidences, is_right, precision)
    by_confidence = is_right[np.argsort(-own, kind="stable")]
    if more is None or by_confidence[: (judged + 1) // 2].mean() < precision > is_right.mean():
        return f"{text}. More judgements are unlikely to help; switch off the rules that err, and draw again"
    text += f". {more:,} more judgements would do if all were right"
    if judged + more <= drawn:
        return f"{text}, and the sample has {drawn - judged:,} left"
    size = min(judged + 2 * more, len(confidences))
    return f"{text}: {command('sample')} with {option('size', size)} and {option('review')} keeps those that you have"
