"""Graphs in which no rule holds: they are random but for their nodes' degrees."""

import numpy as np


def random_facts(seed):
    """Odd seeds have heavy-tailed degrees, and every fourth also a hub that joins nearly all pairs."""
    random = np.random.default_rng(seed)
    nodes, facts = int(random.choice([60, 200, 600, 1500])), set()
    for relation in range(random.integers(2, 6)):
        size = int(nodes * random.choice([0.3, 1, 2.5]))
        popularity = (1 + np.arange(nodes)) ** -(0.8 * (seed % 2))
        heads, tails = (
            random.choice(
                random.permutation(nodes) if random.random() < 0.5 else nodes,
                size,
                p=popularity / popularity.sum(),
            )
            for _ in range(2)
        )
        facts |= {(f"n{h}", f"r{relation}", f"n{t}") for h, t in zip(heads, tails, strict=True) if h != t}
    if seed % 4 == 2:
        facts |= {(f"n{i}", "in", "hub") for i in range(nodes)}
        facts |= {("hub", "has", f"n{i}") for i in range(nodes) if i % 10}
    return sorted(facts)


def random_relations(graph):
    """All but the hub's own two, which do follow from each other."""
    return [name for name in graph.relations if name.startswith("r")]
