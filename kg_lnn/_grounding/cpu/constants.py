"""Rules with a constant in the head, `r(X,"c") <- s(X,"d")`: counting them all, and finding the best for a pair.

With B the [node, condition] matrix and R the relation's, BᵀR has the support of every such rule.
"""

import os
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.jit import helper, inner
from kg_lnn._graph.adjacency import Adjacency, edge_range, has_step
from kg_lnn._grounding.queries import Queries, hidden_target

LEAST_SUPPORT = 2
LEAST_CONFIDENCE = float(os.environ.get("THR", 0.02))
PRIOR_ABSENT = 5
RANKS = 4


class Holders(NamedTuple):
    node_start: Ints
    held: Ints
    start: Ints
    holders: Ints
    step: Ints
    node: Ints


class Rules(NamedTuple):
    key: Ints
    other: Ints
    support: Ints
    size: Ints
    pca: Ints


def count_rules(adjacency, holders, step):
    """Rules for the constants that `step` leads to."""
    n = len(holders.step)
    counts, touched, pca = np.zeros((3, n + 1), np.int32)
    found = np.empty((4, 1 << 16), np.int32)
    while (size := _count(adjacency, holders, step, counts, touched, pca, found, LEAST_CONFIDENCE)) > found.shape[1]:
        found = np.empty((4, size), np.int32)
        pca[:] = 0
    constant, condition, support, pca = found[:, :size]
    sizes = (holders.start[condition + 1] - holders.start[condition]).astype(np.int32)
    order = np.argsort(condition, kind="stable")
    return Rules(constant.copy(), condition.copy(), support.copy(), sizes, pca.copy()), Rules(*(a[order] for a in (condition, constant, support, sizes, pca)))


@inner
def _count(adjacency, holders, step, counts, touched, pca, found, least):
    for group in range(adjacency.step_start[step], adjacency.step_start[step + 1]):
        node = adjacency.group_node[group]
        for entry in range(holders.node_start[node], holders.node_start[node + 1]):
            pca[holders.held[entry]] += 1
    size = 0
    for group in range(adjacency.step_start[step ^ 1], adjacency.step_start[(step ^ 1) + 1]):
        low, high, met = adjacency.group_start[group], adjacency.group_start[group + 1], 0
        if high - low < LEAST_SUPPORT:
            continue
        for edge in range(low, high):
            node = adjacency.targets[edge]
            for entry in range(holders.node_start[node], holders.node_start[node + 1]):
                condition = holders.held[entry]
                touched[met] = condition
                met += counts[condition] == 0
                counts[condition] += 1
        for i in range(met):
            condition = touched[i]
            support, counts[condition] = counts[condition], 0
            if support >= LEAST_SUPPORT and support >= least * (pca[condition] - 1 + PRIOR_ABSENT) and holders.node[condition] != adjacency.group_node[group]:
                if size < found.shape[1]:
                    found[0, size], found[1, size], found[2, size], found[3, size] = adjacency.group_node[group], condition, support, pca[condition]
                size += 1
    return size


@helper
def _first(keys, key):
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low


@helper
def _is_lost(adjacency, holders, queries, query, node, condition):
    step = holders.step[condition]
    if step < 0:
        return False
    skipped = hidden_target(queries, query, node, step)
    if skipped < 0 or holders.node[condition] >= 0:
        return skipped >= 0 and skipped == holders.node[condition]
    low, high = edge_range(adjacency, node, step)
    return high - low == 1


@helper
def _offer(best, confidence):
    best[3] += confidence * confidence / 4
    for i in range(3):
        if confidence > best[i]:
            best[i], confidence = confidence, best[i]


@inner
def best_rules(adjacency, holders, of_end, of_start, step, queries, ends, slot, by_condition, best, least):
    for query in range(len(ends)):
        start, partner = queries.start[query], hidden_target(queries, query, queries.start[query], step)
        for column in range(ends.shape[1]):
            if ends[query, column] >= 0:
                slot[ends[query, column]] = column + 1
        own = has_step(adjacency, start, step)
        for entry in range(holders.node_start[start], holders.node_start[start + 1]):
            condition = holders.held[entry]
            if _is_lost(adjacency, holders, queries, query, start, condition):
                continue
            rule = _first(of_end.key, condition)
            while rule < len(of_end.key) and of_end.key[rule] == condition:
                end = of_end.other[rule]
                support = of_end.support[rule] - (end == partner)
                if slot[end] and support >= LEAST_SUPPORT:
                    confidence = support / (of_end.pca[rule] - own + PRIOR_ABSENT)
                    if confidence >= least:
                        _offer(best[query, slot[end] - 1, 0], confidence)
                        _offer(best[query, slot[end] - 1, 1], support / (of_end.size[rule] - 1 + PRIOR_ABSENT))
                rule += 1
        first, last = _first(of_start.key, start), _first(of_start.key, start + 1)
        for rule in range(first, last):
            by_condition[0, of_start.other[rule]] = rule + 1
        if partner >= 0:
            for entry in range(holders.node_start[partner], holders.node_start[partner + 1]):
                by_condition[1, holders.held[entry]] = 1
        for column in range(ends.shape[1]):
            end = ends[query, column]
            if end < 0:
                continue
            slot[end] = 0
            if first == last:
                continue
            own = has_step(adjacency, end, step ^ 1)
            for entry in range(holders.node_start[end], holders.node_start[end + 1]):
                condition = holders.held[entry]
                rule = by_condition[0, condition] - 1
                if rule >= 0:
                    support = of_start.support[rule] - by_condition[1, condition]
                    confidence = support / (of_start.pca[rule] - own + PRIOR_ABSENT)
                    if support >= LEAST_SUPPORT and confidence >= least and not (end == partner and _is_lost(adjacency, holders, queries, query, end, condition)):
                        _offer(best[query, column, 2], confidence)
                        _offer(best[query, column, 3], support / (of_start.size[rule] - 1 + PRIOR_ABSENT))
        for rule in range(first, last):
            by_condition[0, of_start.other[rule]] = 0
        if partner >= 0:
            for entry in range(holders.node_start[partner], holders.node_start[partner + 1]):
                by_condition[1, holders.held[entry]] = 0


def features(graph, step, queries, ends):
    """EXPERIMENT [query, column, 16]"""
    from kg_lnn._grounding.node_conditions import NodeConditions
    from kg_lnn._learning.mirrors import distinct_steps
    cache = vars(graph).setdefault("_k", {})
    adjacency = graph.adjacency
    if "h" not in cache:
        c = NodeConditions(graph, distinct_steps(adjacency))
        m, t = c.matrix, c.matrix.tocsc()
        st, nd = np.full((2, m.shape[1]), -1, np.int32)
        st[: c.first_type] = np.arange(c.first_type)
        st[c.first_constant : c.first_value] = adjacency.group_step[c._groups] ^ 1
        nd[c.first_constant : c.first_value] = adjacency.group_node[c._groups]
        cache["h"] = Holders(m.indptr, m.indices, t.indptr, t.indices, st, nd)
    h = cache["h"]
    for s in (step, step ^ 1):
        if s not in cache:
            cache[s] = count_rules(adjacency, h, s)
    best = np.zeros((*ends.shape, 4, 4), np.float32)
    best_rules(adjacency, h, cache[step][1], cache[step ^ 1][0], step, queries, ends, np.zeros(len(adjacency.degree), np.int32), np.zeros((2, len(h.step)), np.int32), best, LEAST_CONFIDENCE)
    return best.reshape(*ends.shape, 16)
