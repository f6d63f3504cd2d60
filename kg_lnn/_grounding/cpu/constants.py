"""The CPU kernels that count the rules with a constant in their head, and find the best that hold for a pair.

A model file's weights for such rules mean exactly these figures: a change needs a new format version.
"""

from typing import Any, NamedTuple

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import anywhere, helper, kernel
from kg_lnn._base.lanes import LANES, halves, larger, load, shifted, smaller, spread, store
from kg_lnn._graph.adjacency import Adjacency, edge_range, first_at_least, has_step
from kg_lnn._graph.steps import inverse
from kg_lnn._grounding.queries import Queries, hidden_target

COUNT_FOR_CERTAINTY = 1000.0
# Absent pairs imagined for each rule, since so many are counted.
PRIOR_ABSENT = 5
_LEAST_SUPPORT = 2
_RULES_FOR_SEARCH = 16
_MOST_NODES_FOR_FACT = 50  # so a PCA confidence is at least 0.02
# For either confidence, the figures are the three highest and a sum of squares.
_IS_SUM = np.array([[0, 0, 0, 1] * 2], np.float32)


class Conditions(NamedTuple):
    """The matrix [node, condition] by rows and by columns, and what each condition asks for."""

    node_start: Ints
    held: Ints
    start: Ints
    holders: Ints
    step: Ints
    node: Ints


class RuleTable(NamedTuple):
    """A rule says that a node which meets `condition` is joined to `constant`."""

    constant: Ints
    condition: Ints
    support: Ints
    with_fact: Ints  # the nodes that meet the condition and have any fact of the relation
    start: Ints  # [condition]: its first rule, if they are sorted by condition


class Found(NamedTuple):
    """One query's figures, and the scratch for finding them. All is zero between queries, but for `nodes`."""

    figures: Floats  # [place · constant at the answer or the start, figure]: as many as `LANES`. Place 0 is for sums
    place: Ints  # [node]
    nodes: Ints  # [place]
    rule_of: Ints  # [condition]: 1 + its rule for the query's start
    of_partner: Ints  # [condition]: 1 if the hidden fact supports that rule


@anywhere
def is_rule(support: Any, with_fact: Any) -> Any:
    return (support >= _LEAST_SUPPORT) & (support * _MOST_NODES_FOR_FACT >= with_fact + PRIOR_ABSENT)


@kernel
def count_rules(
    adjacency: Adjacency, conditions: Conditions, step: int, scratch: Ints, rules: RuleTable
) -> int:
    """Fills `rules` by constant, as far as there is room, for the constants that `step` leads to. Returns how many."""
    with_fact, support, met, size = scratch[0], scratch[1], scratch[2], 0
    _count_with_fact(adjacency, conditions, step, with_fact, 1)
    for group in range(adjacency.step_start[inverse(step)], adjacency.step_start[inverse(step) + 1]):
        low, high, count = adjacency.group_start[group], adjacency.group_start[group + 1], 0
        if high - low < _LEAST_SUPPORT:
            continue
        for edge in range(low, high):
            node = adjacency.targets[edge]
            for entry in range(conditions.node_start[node], conditions.node_start[node + 1]):
                condition = np.uint32(conditions.held[np.uint32(entry)])
                met[np.uint32(count)] = condition
                count += support[condition] == 0
                support[condition] += 1
        for i in range(count):
            condition, constant = met[i], adjacency.group_node[group]
            # A condition that names the same constant is a path of one step.
            is_path = conditions.node[condition] == constant
            if is_rule(support[condition], with_fact[condition] - 1) and not is_path:
                if size < len(rules.constant):
                    rules.constant[size], rules.condition[size] = constant, condition
                    rules.support[size], rules.with_fact[size] = support[condition], with_fact[condition]
                size += 1
            support[condition] = 0
    _count_with_fact(adjacency, conditions, step, with_fact, -1)
    return size


@helper
def _count_with_fact(
    adjacency: Adjacency, conditions: Conditions, step: int, counts: Ints, added: int
) -> None:
    """Adds to the count of each condition, for each node that meets it and has the step."""
    for group in range(adjacency.step_start[step], adjacency.step_start[step + 1]):
        node = adjacency.group_node[group]
        for entry in range(conditions.node_start[node], conditions.node_start[node + 1]):
            counts[conditions.held[entry]] += added


@kernel
def match_rules(
    adjacency: Adjacency,
    conditions: Conditions,
    tables: tuple[RuleTable, RuleTable],
    step: int,
    queries: Queries,
    ends: Ints,
    weights: tuple[Floats, Floats],
    found: Found,
    result: Floats,
) -> None:
    """Finds the figures for each query's `ends`, or for all nodes if that has no column.

    The tables have the answers as constants, sorted by condition, and the starts, sorted by constant. `weights` are
    [grade · side, figure] and the offsets of the grades after the first. `result` is [query, end] and gets the weighted
    sums added. If there are no weights, it is [query, end · side · figure] and gets the figures.
    """
    graded, offsets = weights
    for query in range(len(ends)):
        size = 1
        for column in range(ends.shape[1]):
            found.nodes[size] = max(0, ends[query, column])
            if ends[query, column] >= 0:
                found.place[ends[query, column]] = size
            size += 1
        size = _match_answers(
            adjacency, conditions, tables[0], step, queries, query, ends[query], found, size
        )
        size = _match_start(adjacency, conditions, tables[1], step, queries, query, ends[query], found, size)
        for place in range(1, size):
            column, total = place - 1 if ends.shape[1] else found.nodes[place], spread(0)
            for side in range(2):
                if len(graded):
                    value = load(found.figures, 2 * place + side) * COUNT_FOR_CERTAINTY
                    total += (value > 0) * load(graded, side)
                    for grade in range(len(offsets)):
                        total += load(graded, 2 * grade + 2 + side) * value / (value + (1 + offsets[grade]))
                else:
                    for figure in range(LANES):
                        result[query, (2 * column + side) * LANES + figure] = found.figures[
                            2 * place + side, figure
                        ]
                store(found.figures, 2 * place + side, spread(0))
            store(found.figures, 0, total)
            for figure in range(LANES if len(graded) else 0):
                result[query, column] += found.figures[0, figure]
            found.place[found.nodes[place]] = 0


@helper
def _match_answers(
    adjacency: Adjacency,
    conditions: Conditions,
    rules: RuleTable,
    step: int,
    queries: Queries,
    query: int,
    ends: Ints,
    found: Found,
    size: int,
) -> int:
    """The rules whose condition the start meets. It is left out of their counts."""
    start = queries.start[query]
    hidden, has_fact = hidden_target(queries, query, start, step), has_step(adjacency, start, step)
    for entry in range(conditions.node_start[start], conditions.node_start[start + 1]):
        condition = conditions.held[entry]
        if _is_lost(adjacency, conditions, queries, query, start, condition):
            continue
        first, last = rules.start[condition], rules.start[condition + 1]
        others = conditions.start[condition + 1] - conditions.start[condition] - 1
        # A common condition has thousands of rules, among which a few ends look their own up.
        searches = 0 < len(ends) * _RULES_FOR_SEARCH < last - first
        for i in range(len(ends) if searches else last - first):
            rule = first_at_least(rules.constant, first, last - 1, ends[i]) if searches else first + i
            answer = rules.constant[np.uint32(rule)]
            place = found.place[np.uint32(answer)]
            if place == i + 1 if searches else place > 0 or not len(ends):
                support = rules.support[rule] - (answer == hidden)
                size = _offer(found, size, answer, 0, support, others, rules.with_fact[rule] - has_fact)
    return size


@helper
def _match_start(
    adjacency: Adjacency,
    conditions: Conditions,
    rules: RuleTable,
    step: int,
    queries: Queries,
    query: int,
    ends: Ints,
    found: Found,
    size: int,
) -> int:
    """The rules whose constant is the start. A few `ends` look their conditions up, and otherwise each rule visits the
    nodes that meet its condition.
    """
    start = queries.start[query]
    first = first_at_least(rules.constant, 0, len(rules.constant), start)
    last = first_at_least(rules.constant, first, len(rules.constant), start + 1)
    if first == last:
        return size
    hidden = hidden_target(queries, query, start, step)
    _mark(conditions, rules, first, last, hidden, found, 1)
    for end in ends:
        for entry in range(conditions.node_start[max(0, end)], conditions.node_start[end + 1]):
            condition = conditions.held[np.uint32(entry)]
            rule, may_be_lost = found.rule_of[np.uint32(condition)] - 1, end == hidden or end == start
            if rule < 0 or (may_be_lost and _is_lost(adjacency, conditions, queries, query, end, condition)):
                continue
            support = rules.support[rule] - found.of_partner[condition]
            others = conditions.start[condition + 1] - conditions.start[condition] - 1
            with_fact = rules.with_fact[rule] - has_step(adjacency, end, inverse(step))
            size = _offer(found, size, end, 1, support, others, with_fact)
    for rule in range(first, first if len(ends) else last):
        condition, with_fact = rules.condition[rule], rules.with_fact[rule]
        support = rules.support[rule] - found.of_partner[condition]
        low, high = conditions.start[condition], conditions.start[condition + 1]
        for entry in range(low, high if is_rule(support, with_fact - 1) else low):
            end = conditions.holders[np.uint32(entry)]
            may_be_lost = end == hidden or end == start
            if not (may_be_lost and _is_lost(adjacency, conditions, queries, query, end, condition)):
                own = has_step(adjacency, end, inverse(step))
                size = _offer(found, size, end, 1, support, high - low - 1, with_fact - own)
    _mark(conditions, rules, first, last, hidden, found, 0)
    return size


@helper
def _mark(
    conditions: Conditions, rules: RuleTable, first: int, last: int, hidden: int, found: Found, on: int
) -> None:
    """Fills `rule_of` with these rules and `of_partner` with the conditions of `hidden`, or clears them again."""
    for rule in range(first, last):
        found.rule_of[rules.condition[rule]] = on * (1 + rule)
    if hidden >= 0:
        for entry in range(conditions.node_start[hidden], conditions.node_start[hidden + 1]):
            found.of_partner[conditions.held[entry]] = on


@helper
def _offer(found: Found, size: int, node: int, side: int, support: int, others: int, with_fact: int) -> int:
    """Enters a rule among the node's figures, and returns how many places are then taken."""
    if not is_rule(support, with_fact):
        return size
    if not found.place[np.uint32(node)]:
        found.place[node], found.nodes[size] = size, node
        size += 1
    row, is_sum = 2 * found.place[np.uint32(node)] + side, load(_IS_SUM, 0)
    held, confidence = load(found.figures, row), support / (halves(spread(others), with_fact) + PRIOR_ABSENT)
    highest = larger(held, smaller(shifted(held, confidence), confidence))
    store(found.figures, row, (1 - is_sum) * highest + is_sum * (held + confidence * confidence * 0.25))
    return size


@helper
def _is_lost(
    adjacency: Adjacency, conditions: Conditions, queries: Queries, query: int, node: int, condition: int
) -> bool:
    """Whether the node meets the condition only by an edge that the query hides."""
    step = conditions.step[condition]
    hidden = hidden_target(queries, query, node, step) if step >= 0 else -1
    if hidden < 0 or conditions.node[condition] >= 0:
        return bool(hidden >= 0 and hidden == conditions.node[condition])
    low, high = edge_range(adjacency, node, step)
    return high - low == 1
