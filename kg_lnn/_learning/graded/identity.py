"""Learns which nodes are one thing, from labelled pairs or from none."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from kg_lnn._base.arrays import Bools, Floats, Ints, is_among
from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.merging import is_same_link, says_same
from kg_lnn._grounding.clauses import Matcher
from kg_lnn._grounding.likeness.candidates import MOST_VISITED
from kg_lnn._grounding.likeness.literals import search_for, unequal
from kg_lnn._grounding.likeness.measures import likeness_of
from kg_lnn._grounding.likeness.tokens import OWN_NAME, Tokens, marks
from kg_lnn._grounding.queries import pairs_in_view
from kg_lnn._inference.graded_terms import GradedTerms
from kg_lnn._learning import priors
from kg_lnn._rules.clauses import compares_values, likeness, path_match
from kg_lnn._rules.model import DEFAULT_MIN_PROBABILITY, Matches, Rules
from kg_lnn._rules.tree import Literals, Pred, Step
from .clauses import Labelled, choose_clauses, graded_rules, weigh_clauses
from .evidence import LEAST_EXAMPLES, Pairs
from .presumed import presumed_output

_MOST_PROPERTIES, _MOST_PATHS = 11, 5
_LEAST_DECISIONS = 10
# Of the nodes that have a match, this share has just one. Within a source there may be near copies that are no matches.
_LEAST_SINGLE, _LEAST_SINGLE_ACROSS = 0.95, 0.75


class IncomparableError(KgLnnError):
    """The graph has nothing to compare."""


def learn_matcher(
    graph: IndexedGraph,
    target: str,
    false: Ints,
    random: np.random.Generator,
    given: Sequence[Literals] | None = None,
) -> Rules:
    """From the target's facts and the `false` pairs. With few of either, the graph's own evidence has to help."""
    true = graph.pairs(graph.relation_ids[target])
    true = true[true[:, 0] < true[:, 1]]
    if len(true) < LEAST_EXAMPLES and not given:
        return replace(find_matcher(graph, true, false, random), facts=len(true))
    graded = [one for one in given or () if compares_values([one])]
    pairs = Pairs(graph, search_for(graded[0], is_identity=True).apart if given else None)
    if not given and (apart := pairs.source(*[is_among(pairs.keys, np.sort(pairs.keys_of(*true.T)))] * 2)):
        pairs = Pairs(graph, apart)
    if len(false) < len(true):
        # A node that has a match is taken to have no other that is less like it.
        clusters = connected_components(marks(*true.T, shape=(pairs.size, pairs.size)), directed=False)[1]
        is_true = clusters[pairs.heads] == clusters[pairs.tails]
        rivals = pairs.rivals_of(is_true, -1e-6) & ~is_true
        false = np.concatenate([false, np.column_stack([pairs.heads, pairs.tails])[rivals]])
    ends, labels = np.concatenate([true, false]).T, 1.0 * (np.arange(len(true) + len(false)) < len(true))
    labelled = Labelled(pairs_in_view(*ends), labels, np.ones(len(labels))).sampled(random)
    output = (
        weigh_clauses(graph, pairs.search, given, labelled, random)
        if given
        else _chosen(pairs, labelled, random, leads=True, most=2)
    )
    rules = _rules(output, len(true), _matches(np.bincount(true.ravel()), _LEAST_SINGLE))
    return graded_rules(graph, rules, labelled)


def find_matcher(
    graph: IndexedGraph, true: Ints, false: Ints, random: np.random.Generator, across: str | None = None
) -> Rules:
    """Learns from the pairs that stand out, if the graph shows that they are duplicates, and from the decided pairs.

    Two nodes that have the same value of the property `across` are never one. By default it is looked for.

    Raises:
        KgLnnError: The graph has nothing to compare.
    """
    _check_comparable(graph)
    pairs = Pairs(graph, across)
    presumed, is_presumed = _presumed(pairs)
    likely, apart = pairs.stands_out | is_presumed, across if pairs.leading.sum() >= LEAST_EXAMPLES else None
    if not across and pairs.are_noisy(pairs.leading, is_presumed):
        apart = pairs.source(pairs.leading, is_presumed)
    is_rich = np.count_nonzero(pairs.partners(is_presumed)) >= max(
        2 * LEAST_EXAMPLES, priors.LEAST_MATCHED * pairs.size
    )
    if apart:
        pairs = Pairs(graph, apart)
        # Between two sources a node has one match at most, and any others that stand out are its family.
        is_true = pairs.leading if len(np.unique(pairs.sides)) == 2 else pairs.stands_out
        is_false = pairs.rivals_of(is_true, priors.STAND_OUT_GAP / 2)
    elif pairs.told_by_links:
        is_true, is_false = pairs.told_by_links
        is_false = is_false | pairs.rivals_of(is_true)
    elif graph.values.properties and (is_rich or pairs.has_heap) and pairs.are_noisy(likely, is_presumed):
        # Where few nodes have a match, the others' best candidates are false too, and show what look-alikes there are.
        is_rare = np.count_nonzero(pairs.partners(likely)) < priors.LEAST_MATCHED / 2 * pairs.size
        is_true, is_false = likely, ~likely if is_rare else pairs.rivals_of(likely)
    elif len(false) and len(true) + len(false) >= _LEAST_DECISIONS:
        is_true, is_false = is_presumed, ~is_presumed
    else:
        return presumed
    labelled = _with_decisions(pairs, is_true, is_false, true, false).sampled(random)
    matches = _matches(
        pairs.partners(is_true),
        _LEAST_SINGLE_ACROSS if apart else _LEAST_SINGLE if is_true.sum() >= 5 * LEAST_EXAMPLES else np.inf,
    )
    rules = _rules(_chosen(pairs, labelled, random, leads=False, most=1), int(is_true.sum()), matches)
    if matches != "one" or pairs.told_by_links or not rules.infers:
        return graded_rules(graph, rules, labelled, priors.SURE_OF_CLUSTERS)
    rules = graded_rules(graph, rules, labelled, priors.SURE_OF_PAIRS)
    curve = rules.confidence
    chances = pairs.chances(_scores(pairs, rules), np.array(curve.scores))
    confidences = np.append(0, np.maximum(chances, curve.confidences)[1:]).clip(max=0.99).round(4)
    return replace(rules, confidence=replace(curve, confidences=tuple(confidences.tolist())))


def _check_comparable(graph: IndexedGraph) -> None:
    tokens = graph.derived(Tokens)
    if tokens.telling:
        counts = likeness_of(graph, ()).overlap("words").counts
        if np.any((counts > 0) & (counts <= MOST_VISITED)):
            return
    if not graph.values.properties and not any(tokens.names):
        raise IncomparableError(
            "there are no values to compare: the nodes have no properties, and their names are identifiers; "
            "give their table or their labels too"
        )
    raise IncomparableError(
        "no value tells the nodes apart: each property is an identifier, or has only words that all its nodes or "
        f"over {MOST_VISITED:,} of them share"
    )


def _rules(output: Pred, facts: int, matches: Matches) -> Rules:
    return Rules(facts, outputs={"fact": output}, is_labelled=True, alpha=1.0, matches=matches)


def _scores(pairs: Pairs, rules: Rules) -> Floats:
    terms, parts = GradedTerms(pairs.graph, rules), 1 + len(pairs.keys) // 100_000
    ends = zip(np.array_split(pairs.heads, parts), np.array_split(pairs.tails, parts), strict=True)
    return rules.outputs["fact"].intercept + np.concatenate([terms.sums(pairs_in_view(*own)) for own in ends])


def _presumed(pairs: Pairs) -> tuple[Rules, Bools]:
    """The presumed rules, and the pairs that they take for duplicates."""
    rules = _rules(presumed_output(pairs.graph, pairs.search.apart), 0, "many")
    chances = expit(_scores(pairs, rules))
    held = np.flatnonzero(chances > chances.min(initial=1) + 1e-9)
    held = held[:: 1 + len(held) // 10_000]
    labelled = Labelled(
        pairs_in_view(pairs.heads[held], pairs.tails[held]), chances[held], np.ones(len(held))
    )
    rules = graded_rules(
        pairs.graph, replace(rules, facts=round(labelled.labels.sum())), labelled, priors.SURE_OF_CLUSTERS
    )
    return rules, pairs.is_open & (chances * priors.SURE_OF_CLUSTERS >= DEFAULT_MIN_PROBABILITY)


def _matches(partners: Ints, least_single: float) -> Matches:
    return (
        "one"
        if np.count_nonzero(partners == 1) >= least_single * max(1, int(np.count_nonzero(partners)))
        else "many"
    )


def _with_decisions(pairs: Pairs, is_true: Bools, is_false: Bools, true: Ints, false: Ints) -> Labelled:
    decided = np.concatenate([true, false]).reshape(-1, 2)
    settled = np.concatenate([decided, pairs.graph.edges[is_same_link(pairs.graph), 1:]])
    kept = (is_true | is_false) & ~is_among(pairs.keys, np.sort(pairs.keys_of(*settled.T)))
    heads, tails = np.concatenate([np.column_stack([pairs.heads, pairs.tails])[kept], decided]).T
    labels = np.concatenate([1.0 * is_true[kept], np.ones(len(true)), np.zeros(len(false))])
    counts = np.append(np.ones(kept.sum()), np.full(len(decided), priors.DECISION_WEIGHT))
    return Labelled(pairs_in_view(heads, tails), labels, counts)


def _chosen(pairs: Pairs, labelled: Labelled, random: np.random.Generator, *, leads: bool, most: int) -> Pred:
    """The literals on offer are the whole nodes, the commonest properties, and the commonest shared neighbours."""
    graph, apart, true = pairs.graph, pairs.search.apart, labelled.pairs.take(labelled.labels > 0.5)
    names = [name for name in graph.derived(Tokens).telling if name not in (OWN_NAME, apart)]
    names.sort(key=lambda name: -np.count_nonzero(is_among(true.start, graph.values.of(name)[:, 0])))
    paths = [
        path_match([Step(name, backwards), Step(name, not backwards)])
        for i, name in enumerate(graph.relations)
        for backwards in (False, True)
        if not says_same(name) and np.isin(true.start, graph.pairs(i)[:, int(backwards)]).any()
    ]
    shared = dict(
        zip(
            paths, (Matcher(graph, paths).counts(true) > 0).sum(axis=1).tolist() if paths else (), strict=True
        )
    )
    offered = (
        likeness(),
        *(likeness(name, name) for name in names[:_MOST_PROPERTIES]),
        *sorted(filter(shared.get, paths), key=lambda path: -shared[path])[:_MOST_PATHS],
    )
    return choose_clauses(
        graph,
        pairs.search,
        offered,
        (unequal(apart),) if apart else (),
        labelled,
        random,
        leads=leads,
        most=most,
    )
