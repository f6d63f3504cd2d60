"""Learns which way to move on a grid, and plots the reward against the number of training grids.

    python examples/gridworld.py PLOT.png

Training grids have 3 obstacles, and the 50 unseen ones 12. The plot needs matplotlib.
"""

import itertools
import random
import statistics
import sys
from collections.abc import Callable
from typing import NamedTuple

import kg_lnn
from kg_lnn.connectors import read
from kg_lnn.templates import Predicate, Slot, Template

SIDE = 5
MOVES = {"north": (0, 1), "south": (0, -1), "east": (1, 0), "west": (-1, 0)}
TRAINING_SIZES = (1, 2, 5, 10, 20)


class Cell(NamedTuple):
    name: str
    blocked: set[str]  # the directions with an obstacle or the edge next to the cell
    target: set[str]  # the directions in which the target lies

    def reward(self, direction: str) -> int:
        return -2 if direction in self.blocked else 1 if direction in self.target else -1


def random_cells(grids: int, obstacles: int, chance: random.Random) -> list[Cell]:
    """The cells that one can stand on, other than the target."""
    places, cells = list(itertools.product(range(SIDE), repeat=2)), []
    for grid in range(grids):
        (goal_x, goal_y), *free = chance.sample(places, len(places) - obstacles)
        for x, y in free:
            blocked = {
                way for way, (dx, dy) in MOVES.items() if (x + dx, y + dy) not in [(goal_x, goal_y), *free]
            }
            target = {way for way, (dx, dy) in MOVES.items() if (goal_x - x) * dx + (goal_y - y) * dy > 0}
            cells.append(Cell(f"grid{grid}/{x},{y}", blocked, target))
    return cells


def facts_of(cells: list[Cell]) -> list[tuple[str, str, str]]:
    facts = [(cell.name, "in", cell.name.partition("/")[0]) for cell in cells]
    for cell in cells:
        types = [
            "cell",
            *(f"obstacle_{way}" for way in cell.blocked),
            *(f"target_{way}" for way in cell.target),
        ]
        facts += [(cell.name, "rdf:type", name) for name in types]
    return facts


def learn_policy(cells: list[Cell], seed: int = 0) -> kg_lnn.Model:
    """A move that is rewarded is a positive label, and any other a negative one."""
    moves = {(cell.name, "rdf:type", f"go_{way}"): cell.reward(way) for cell in cells for way in MOVES}
    facts = facts_of(cells) + [move for move, reward in moves.items() if reward > 0]
    seen = {name for _, _, name in facts}

    def slot(kind: str) -> Slot:
        predicates = [Predicate(f"{kind}_{way}") for way in MOVES if f"{kind}_{way}" in seen]
        return Slot(kind, [*predicates, *(~predicate for predicate in predicates)])

    body = slot("obstacle")("X") & slot("target")("X")
    template = Template(
        *(Predicate(f"go_{way}")("X") << body for way in MOVES if f"go_{way}" in seen),
        universes={"X": "cell"},
    )
    negatives = [move for move, reward in moves.items() if reward < 0]
    return kg_lnn.learn(read(facts), template=template, negatives=negatives, seed=seed)


def average_reward(cells: list[Cell], preference: Callable[[Cell, str], float]) -> float:
    """Each cell takes its most preferred move, or any of those that tie."""

    def expected(cell: Cell) -> float:
        best = max(preference(cell, way) for way in MOVES)
        return statistics.mean(cell.reward(way) for way in MOVES if preference(cell, way) == best)

    return statistics.mean(map(expected, cells))


def learned_reward(model: kg_lnn.Model, cells: list[Cell]) -> float:
    """A move's preference is its truth, which is its score clamped to [0, 1]."""
    asked = [(cell.name, "rdf:type", move) for cell in cells for move in model.summary()]
    truths = {
        (fact.head, fact.tail): min(1, max(0, fact.score))
        for fact in model.score(read(facts_of(cells)), asked)
    }
    return average_reward(cells, lambda cell, way: truths.get((cell.name, f"go_{way}"), 0))


def rule_reward(cells: list[Cell]) -> float:
    """Of "go that way if there is no obstacle and the target lies that way"."""
    return average_reward(cells, lambda cell, way: way in cell.target - cell.blocked)


def main(plot_path: str) -> None:
    from matplotlib.figure import Figure

    unseen, rewards = random_cells(50, 12, random.Random(0)), []
    for grids in TRAINING_SIZES:
        model = learn_policy(random_cells(grids, 3, random.Random(grids)))
        rewards.append(learned_reward(model, unseen))
        print(f"{grids:>2} training grids: average reward {rewards[-1]:.3f}")
    by_rule, best = rule_reward(unseen), average_reward(unseen, Cell.reward)
    print(f"The intended rule: {by_rule:.3f}. The best possible: {best:.3f}.", *model.rules(), sep="\n")
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(TRAINING_SIZES, rewards, marker="o", label="learned")
    axes.axhline(best, color="black", linestyle="--", label="best possible")
    axes.axhline(by_rule, color="grey", linestyle=":", label="the intended rule")
    axes.set(xlabel="training grids", ylabel="average reward", xticks=TRAINING_SIZES)
    axes.legend()
    figure.savefig(plot_path, dpi=110)


if __name__ == "__main__":
    main(sys.argv[1])
