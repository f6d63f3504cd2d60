"""Invented graphs from which nothing is missing, though their rules have exceptions."""

import itertools
import random


def office(people=400):
    """Three in four expenses are approved by the boss. The other relations follow from each other exactly."""
    chance, boss = random.Random(0), {i: (i - 1) // 6 for i in range(1, people)}
    facts = [(f"e{i}", "reports_to", f"e{b}") for i, b in boss.items()]
    facts += [(f"e{b}", "manages", f"e{i}") for i, b in boss.items()]
    facts += [(f"e{i}", "approver", f"e{b}") for i, b in boss.items() if chance.random() < 0.75]
    return facts + [
        (f"e{i}", "teammate", f"e{j}") for i, j in itertools.permutations(boss, 2) if boss[i] == boss[j]
    ]


def circles():
    """Seven in ten pairs of a circle have met."""
    chance, people = random.Random(0), [f"p{i}" for i in range(500)]
    pairs = (pair for i in range(0, 500, 10) for pair in itertools.combinations(people[i : i + 10], 2))
    return [fact for a, b in pairs if chance.random() < 0.7 for fact in ((a, "met", b), (b, "met", a))]


def leagues():
    """Each team plays the others of its league. The stronger mostly wins, and close games are drawn."""
    chance, facts = random.Random(0), []
    for league in range(15):
        strengths = {f"team{league}_{i}": chance.uniform(0, 5) for i in range(11)}
        facts += [(team, "league", f"league{league}") for team in strengths]
        for home, away in itertools.combinations(strengths, 2):
            lead = strengths[home] - strengths[away] + chance.gauss(0, 1)
            facts += [(home, "played", away), (away, "played", home)]
            facts += [(home, "beat", away)] * (lead > 0.3) + [(away, "beat", home)] * (lead < -0.3)
    return facts


def shared_hubs(seed, nodes=300):
    """Random relations, in all of which the same few nodes are popular."""
    chance, names = random.Random(seed), [f"n{i}" for i in range(nodes)]
    popularity = [(1 + i) ** -1.3 for i in range(nodes)]
    return [
        (*chance.choices(names, popularity if r % 2 else None), f"r{r}", *chance.choices(names, popularity))
        for r in range(5)
        for _ in range(2 * nodes)
    ]


def without(facts, share, relation=None):
    """The facts that stay, and the set of those that go."""
    chance = random.Random(1)
    gone = {fact for fact in facts if chance.random() < share and relation in (None, fact[1])}
    return [fact for fact in facts if fact not in gone], gone
