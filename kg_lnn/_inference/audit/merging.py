"""Gathers the violations that one mistake would explain into a finding, and says which fact to doubt.

A *culprit* is what may be mistaken: the links between two nodes, whichever relations store them; a value; a class; or
a node, for all that it lacks. The culprit that explains most is taken first, with all of its violations.
"""

import hashlib
import heapq
import json
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from statistics import fmean

from kg_lnn._graph.names import TYPE_RELATION, Node, Triple, node_text
from kg_lnn._graph.values import ValueName
from kg_lnn._inference.results import Breach, Finding
from kg_lnn._rules.model import LEARNED
from .suspicion import Suspicion
from .violations import Law, Violation

# A lack is less often an error than a contradiction is.
_LACK = 0.5
_LEAST_GUESS = 0.5  # in odds
_CLEAR_LEAD, _FEW, _MOST_ODDNESS, _TRACE = 1.25, 20, 50.0, 1e-9


def _mark_of(violation: Violation) -> str:
    """What a review file knows it by. It depends on the facts at issue, and so outlasts the model."""
    return mark(violation.facts or violation.expected or [(violation.node, violation.law.text)])


def mark(subject: Iterable[tuple[Node, ...]]) -> str:
    text = json.dumps(sorted(list(map(node_text, names)) for names in subject))
    return "f" + hashlib.blake2b(text.encode(), digest_size=5).hexdigest()


def merged(violations: Sequence[Violation], suspicion: Suspicion) -> Iterator[Finding]:
    """Their severities are the odds of an error."""
    factors = suspicion.of({fact: None for one in violations for fact in (*one.facts, *one.premises)})
    weights = [_weights(one, factors) for one in violations]
    odds = _odds(violations, weights)
    blames = [
        _by_culprit(one, own, max(total, one.law.odds))
        for one, own, total in zip(violations, weights, odds, strict=True)
    ]
    _explain_absences(violations, blames)
    groups = list(_cover(blames))
    # Many exceptions with few causes, as around one node of the wrong class, do not make the others ordinary.
    counts, causes = Counter(one.law for one in violations), Counter[Law]()
    for _, taken in groups:
        causes.update({violations[i].law for i in taken})
    for culprit, taken in groups:
        laws = {i: violations[i].law for i in taken}
        own = {
            i: odds[i] * max(1, min(counts[law], law.evidence.violations) / causes[law])
            for i, law in laws.items()
        }
        order, blame = sorted(taken, key=lambda i: -own[i]), Counter[Hashable]()
        for i in taken:
            blame.update(blames[i])
        # One rule that fails at many pairs is one piece of evidence, and so are its mirrors, with the same counts.
        total = sum({_independent(violations[i]): own[i] for i in order[::-1]}.values())
        if total >= _LEAST_GUESS or not all(violations[i].is_guess for i in taken):
            yield _finding([violations[i] for i in order], total, culprit, blame, suspicion, factors)


def _cover(blames: list[dict[Hashable, float]]) -> Iterator[tuple[Hashable, list[int]]]:
    """Each culprit that has the most blame left, in turn, and the violations that it takes."""
    explains, is_left = defaultdict[Hashable, list[int]](list), [True] * len(blames)
    for i, own in enumerate(blames):
        for culprit in own:
            explains[culprit].append(i)

    def score(culprit: Hashable) -> float:
        return sum(blames[i][culprit] for i in explains[culprit] if is_left[i])

    queue = [(-score(culprit), place, culprit) for place, culprit in enumerate(explains)]
    heapq.heapify(queue)
    while queue:
        before, place, culprit = heapq.heappop(queue)
        if (now := score(culprit)) < -before:
            heapq.heappush(queue, (-now, place, culprit))
        elif taken := [i for i in explains[culprit] if is_left[i]]:
            for i in taken:
                is_left[i] = False
            yield culprit, taken


def _independent(violation: Violation) -> Hashable:
    return violation.law.evidence if violation.is_guess or violation.lacks else violation.law.text


def _culprit(fact: Triple) -> Hashable:
    return fact if fact[1] == TYPE_RELATION or isinstance(fact[2], ValueName) else frozenset(fact[::2])


def _weights(violation: Violation, factors: dict[Triple, float]) -> dict[Triple, float]:
    shares = violation.premises | dict.fromkeys(violation.facts, 1.0)
    return {fact: share * factors[fact] for fact, share in shares.items()}


def _odds(violations: Sequence[Violation], weights: list[dict[Triple, float]]) -> list[float]:
    """A law's odds, times how odd its most suspect fact is. Where it has many exceptions, that is odd among those."""
    oddness, by_law = [], defaultdict[Law, list[float]](list)
    for one, own in zip(violations, weights, strict=True):
        # What breaks a constraint or a shape keeps some odds, however well the rules support it.
        least = (0.0 if one.is_guess else _LACK**2) if one.facts else _LACK
        least = least if one.law.evidence.source == LEARNED else 1.0
        oddness.append(max([least, *own.values()]))
        by_law[one.law].append(oddness[-1])
    usual = {
        law: max(1.0, fmean(own)) if law.evidence.violations > _FEW else 1.0 for law, own in by_law.items()
    }
    return [
        one.law.odds * one.oddness * min(own / usual[one.law], _MOST_ODDNESS)
        for one, own in zip(violations, oddness, strict=True)
    ]


def _by_culprit(violation: Violation, weights: dict[Triple, float], odds: float) -> dict[Hashable, float]:
    """Its odds, shared out. The root favours a culprit that has a part in many violations."""
    shares = defaultdict[Hashable, float](float)
    if violation.lacks or not violation.facts:
        shares[(violation.node,) if violation.lacks else _culprit(violation.expected[0])] = 1.0 + bool(
            violation.facts
        )
    for fact, weight in weights.items():
        shares[_culprit(fact)] = max(shares[_culprit(fact)], weight)
    total = sum(shares.values())
    return {culprit: odds * math.sqrt(share / total) for culprit, share in shares.items()}


def _explain_absences(violations: Sequence[Violation], blames: list[dict[Hashable, float]]) -> None:
    """Whatever explains that a rule's expected fact is absent explains the lack of it, or of its mirror, too."""
    expecting = defaultdict[Hashable, list[int]](list)
    for i, one in enumerate(violations):
        for fact in one.facts if one.law.kind == "contradiction" else ():  # It may be the wrong way round.
            for end in fact[::2]:
                expecting[end, fact[1]].append(i)
        for fact in one.expected:
            for key in ((fact[0], fact[1]), (fact[2], fact[1]), *[_culprit(fact)] * bool(one.facts)):
                expecting[key].append(i)
    for one, own in zip(violations, blames, strict=True):
        key = _culprit(one.expected[0]) if one.expected and not one.facts else (one.node, one.lacks)
        for i in expecting.get(key, ())[:_FEW]:
            own |= {culprit: _TRACE for culprit in blames[i] if culprit not in own}
            if one.lacks:
                blames[i].setdefault((one.node,), _TRACE)


def _finding(
    violations: list[Violation],
    odds: float,
    culprit: Hashable,
    blame: Counter[Hashable],
    suspicion: Suspicion,
    factors: dict[Triple, float],
) -> Finding:
    stored = dict.fromkeys(fact for one in violations for fact in one.facts)
    premises = dict.fromkeys(fact for one in violations for fact in one.premises)
    accused = [fact for fact in (*stored, *premises) if _culprit(fact) == culprit]
    # A node's classes are often wrong together, and so are no rivals.
    fellows = {
        one
        for one in (*stored, *premises)
        if one[1] == TYPE_RELATION and factors[one] > 1 and accused and one[:2] == accused[0][:2]
    }
    # What is absent takes support from the facts around it, such as its mirror, so none of those is doubted for it.
    is_absence = not stored and not any(one[1] == TYPE_RELATION for one in accused)
    is_clear = all(
        blame[culprit] > _CLEAR_LEAD * blame[other] for other in blame.keys() - {culprit, *fellows}
    )
    doubt = max(accused, key=factors.__getitem__) if accused and is_clear and not is_absence else None
    expected, lead = [fact for one in violations for fact in one.expected], violations[0]
    kind = "unexpected" if lead.law.kind == "missing" and (stored or doubt) else lead.law.kind
    if doubt and doubt[1] == TYPE_RELATION:
        margin, classes = suspicion.classes.against(doubt[0], str(doubt[2]))
        kind = kind if kind == "contradiction" and len(violations) == 1 else "class"
        expected = [(doubt[0], TYPE_RELATION, name) for name in sorted(classes) if margin > 0]
    elif doubt:
        # What follows from a wrong fact is not to be expected.
        expected = [
            fact for one in violations if doubt in one.facts or doubt not in stored for fact in one.expected
        ]
    # A premise is shown if it is in doubt, or is what the leading rule goes by.
    shown = [
        fact
        for fact in lead.premises
        if lead.expected or blame[_culprit(fact)] * _CLEAR_LEAD**2 >= blame[culprit]
    ]
    facts = tuple(dict.fromkeys([*filter(None, [doubt]), *stored, *shown]))
    expected = [fact for fact in dict.fromkeys(expected) if fact not in stored and fact not in premises]
    by_law: dict[str, list[Violation]] = {}
    for one in violations:
        by_law.setdefault(one.law.text, []).append(one)
    ends = (node for fact in (*facts, *expected) for node in fact[: 1 if _culprit(fact) == fact else 3 : 2])
    return Finding(
        kind,
        odds,
        lead.law.text,
        facts,
        doubt,
        tuple(dict.fromkeys([*ends, *(one.node for one in violations)])),
        tuple(expected),
        tuple(_breach(own[0].law, own) for own in by_law.values()),
        # Another model has other rules, so their violations are part of the id only if there is nothing else.
        " ".join(dict.fromkeys(map(_mark_of, [one for one in violations if not one.is_guess] or violations))),
    )


def _breach(law: Law, violations: list[Violation]) -> Breach:
    evidence, nodes = law.evidence, tuple(dict.fromkeys(one.node for one in violations))
    return Breach(law.text, law.words, evidence.source, evidence.cases, evidence.violations, nodes)
