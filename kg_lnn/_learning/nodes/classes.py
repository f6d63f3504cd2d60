"""Learns which nodes have a class."""

from dataclasses import replace

import numpy as np

from kg_lnn._base.arrays import Ints
from kg_lnn._learning import priors
from kg_lnn._learning.context import Context
from kg_lnn._learning.theories.learning import stated_clauses
from kg_lnn._rules.model import Rules
from kg_lnn._rules.tree import ClassHead, Literals
from .clauses import find_clauses
from .examples import draw_examples
from .fitting import fit_theory, without_theory

_LEAST_MEMBERS = 3
# With fewer stated negatives than this, the nodes without the class count against a clause too.
_LEAST_NEGATIVES = 10
# If this share of the members' domain has the class, the domain is a rule, and not where to look for one.
_FULL_DOMAIN = 0.9
_WEAKEST = 0.2


def learn_class(context: Context, head: ClassHead, random: np.random.Generator) -> Rules:
    graph, members, false = (
        context.graph,
        context.graph.members_of(head.name),
        context.false_pairs(head.name)[:, 0],
    )
    is_labelled = len(context.job.negatives.get(head.name, ())) >= _LEAST_NEGATIVES
    nodes = np.union1d(members, false) if is_labelled else np.arange(len(graph.entities))
    clauses = stated_clauses(context, head.name)
    if clauses is None and len(members) < _LEAST_MEMBERS:
        return without_theory(context, head, f"it has fewer than {_LEAST_MEMBERS} members")
    if clauses is None and is_labelled:
        examples = draw_examples(members, [(false, 1.0)], random)
        clauses = find_clauses(
            context, head, examples, context.node_conditions.domain(head, nodes), weakest=_WEAKEST
        )
    elif clauses is None:
        clauses = _from_members_alone(context, head, members, false, random)
    if not clauses:
        return without_theory(context, head, "no short clause tells its members from other nodes")
    against = np.where(np.isin(nodes, false) & (not is_labelled), priors.FALSE_WEIGHT, 1.0)
    return replace(fit_theory(context, head, clauses, nodes, against), is_labelled=is_labelled)


def _from_members_alone(
    context: Context, head: ClassHead, members: Ints, false: Ints, random: np.random.Generator
) -> list[Literals]:
    """It looks first for what tells the members from other nodes of their kind, and then from all others."""
    graph, domain = context.graph, context.node_conditions.domain(head, members)
    others = np.setdiff1d(np.arange(len(graph.entities)), np.append(members, false))
    near = np.intersect1d(others, domain.members(graph)) if domain else others[:0]
    if domain and len(members) < _FULL_DOMAIN * (len(members) + len(near) + priors.FALSE_WEIGHT * len(false)):
        examples = draw_examples(members, [(near, 1.0), (false, priors.FALSE_WEIGHT)], random)
        if clauses := find_clauses(context, head, examples, domain):
            return clauses
    examples = draw_examples(
        members, [(near, 1.0), (np.setdiff1d(others, near), 1.0), (false, priors.FALSE_WEIGHT)], random
    )
    return find_clauses(context, head, examples, None, weakest=_WEAKEST)
