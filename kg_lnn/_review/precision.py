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
from .binomial import lower_bound, lowest_cutoff, size_needed, supported_precision
from .decisions import Review
from .draws import Draw

_log = logging.getLogger("kg_lnn")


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
    if not 0 < precision < 1:
        raise KgLnnError(f"precision must be above 0 and below 1, not {precision}")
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

    The sample ends at the last fact that was judged. One that was passed over before that counts as wrong, since a
    reviewer may have passed over the doubtful ones.
    """
    confidence_of = {(fact.head, fact.relation, fact.tail): fact.confidence for fact in inferred}
    accepted, rejected = (
        set(engine.matched(facts, entities=False, relations=False))
        for facts in (review.accepted, review.rejected)
    )
    drawn = {fact: at for fact in confidence_of if (at := draw.position(fact)) <= draw.last}
    judged = drawn.keys() & (accepted | rejected)
    if not judged:
        raise KgLnnError(
            f"none of the {len(drawn):,} drawn facts has a decision; write accept or reject beside each"
            if drawn
            else "none of the drawn facts is new in this graph, for these targets; draw a new sample"
        )
    end = max(map(drawn.__getitem__, judged))
    sample = [fact for fact in drawn if drawn[fact] <= end]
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
        raise KgLnnError(_shortfall(cutoffs, confidences, is_right, precision, len(confidence_of)))
    above = is_right[confidences >= cutoff]
    return (
        {fact for fact, confidence in confidence_of.items() if confidence >= cutoff} | accepted,
        Support(float(cutoff), len(above), int(above.sum())),
    )


def _shortfall(cutoffs: Floats, confidences: Floats, is_right: Bools, precision: float, facts: int) -> str:
    right, judged = int(is_right.sum()), len(is_right)
    bound = np.floor(100 * lower_bound(right, judged)) / 100
    text = (
        f"the sample does not support a precision of {precision:g}, so nothing was written. {right:,} of its "
        f"{judged:,} facts are right, which supports {bound:.2f} for all {facts:,}"
    )
    if (best := supported_precision(cutoffs, confidences, is_right)) > bound:
        text += f", and {best:.2f} for the most confident"
    if judged == facts:
        return f"{text}. There are no more to draw, so use the review without a precision"
    size = size_needed(confidences, is_right, precision)
    if size is None:
        return f"{text}. More judgements are unlikely to help; switch off the rules that err, and draw again"
    size = min(size, facts)
    return (
        f"{text}. About {size - judged:,} more judgements might do: "
        f"{command('sample')} with {option('size', size)} and {option('review')} keeps those that you have"
    )
