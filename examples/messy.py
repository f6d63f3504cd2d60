"""Invents graphs and tables with duplicates.

python examples/messy.py FOLDER

It writes messy.tsv, a graph as a language model might extract it, and messy_missing.tsv, true facts that it lacks.
"""

import random
import sys
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

Triple = tuple[str, str, str]
SYLLABLES = [
    first + vowel + last for first in "bdfghklmnprstvz" for vowel in "aeiou" for last in ["", *"lnrs"]
]


def words(chance: random.Random, count: int) -> list[str]:
    found: dict[str, None] = {}
    while len(found) < count:
        found["".join(chance.choices(SYLLABLES, k=chance.choice([2, 3, 3]))).capitalize()] = None
    return list(found)


def messy_graph(seed: int = 0) -> tuple[list[Triple], list[Triple], list[Triple]]:
    """The facts, the missing ones, and the duplicates. People live where their firm is, but half the firms go by two
    names, some people by two as well, and `works_at` has two more spellings.
    """
    chance = random.Random(seed)
    cities, firms, given, family = (words(chance, count) for count in (25, 80, 150, 400))
    facts, missing, same = [], [], []
    names = {
        firm: [firm, f"{firm} {chance.choice(['Inc.', 'Ltd', 'GmbH'])}"][: 1 + i % 2]
        for i, firm in enumerate(firms)
    }
    seats = {firm: chance.choice(cities) for firm in firms}
    for firm, own in names.items():
        (missing if firms.index(firm) % 10 == 4 else facts).append((own[-1], "based_in", seats[firm]))
        facts += [(name, "rdf:type", "Firm") for name in own]
        same += [(firm, "same_as", other) for other in own[1:]]
    for i, surname in enumerate(family):
        first, firm = chance.choice(given), chance.choice(firms)
        person = long = f"{first} {surname}"
        if i % 10 == 0:
            long = f"{first} {chance.choice('ABCDEFGH')}. {surname}"
            same.append((person, "same_as", long))
        spelling = chance.choice(["works_at"] * 4 + ["worksAt", "worked at"])
        facts += [(long, spelling, firm)] * (i % 10 != 4)
        (missing if i % 10 == 1 else facts).append((person, "lives_in", seats[firm]))
        facts += [(name, "rdf:type", "Person") for name in dict.fromkeys([person, long])]
    return facts, missing, same


def namesakes(people: int, seed: int = 0) -> tuple[list[dict[str, str]], list[Triple], list[Triple]]:
    """Authors, their links and the duplicates. About six share each name, and a third have a second node, which has
    some of the same topics and venues.
    """
    chance = random.Random(seed)
    names = [
        f"{first} {last}"
        for first, last in zip(words(chance, people // 6), words(chance, people // 6), strict=True)
    ]
    nodes, links, same = [], [], []
    for i in range(people):
        name, ids = chance.choice(names), [f"a{i}", f"b{i}"][: 1 + (i % 3 == 0)]
        own = [
            (relation, f"{relation[0]}{chance.randrange(size)}")
            for relation, size in [("studies", people)] * 4 + [("visits", 40)] * 2
        ]
        for node in ids:
            nodes.append({":ID": node, "name": name})
            links += [(node, *link) for link in chance.sample(own, 4)]
        same += [(ids[0], "same_as", other) for other in ids[1:]]
    return nodes, links, same


def customers(records: int, seed: int = 0) -> Iterator[list[str]]:
    """A header, and then rows whose id begins with their person's number. One person in five has further rows, with
    slips, gaps and a move. Names and places are as unevenly common as real ones.
    """
    chance = random.Random(seed)

    def common(count: int) -> Iterator[str]:
        pool, weights = words(chance, count), list(accumulate(1 / (10 + rank) for rank in range(count)))
        while True:
            yield from chance.choices(pool, cum_weights=weights, k=1000)

    given, family, streets, towns = map(common, (3000, 100_000, 20_000, 5000))
    yield [":ID", "first_name", "last_name", "born", "street", "town"]
    for person in range(records):
        born = f"{chance.randrange(1930, 2005)}-{chance.randrange(1, 13):02}-{chance.randrange(1, 29):02}"
        true = [
            next(given),
            next(family),
            born,
            f"{chance.randrange(1, 200)} {next(streets)} Street",
            next(towns),
        ]
        for copy in range(chance.choice([1] * 12 + [2, 2, 3])):
            row = true.copy()
            for column in chance.sample(range(5), 2) if copy else ():
                place = chance.randrange(1, len(row[column]))
                moved = f"{chance.randrange(1, 200)} {next(streets)} Street" if column == 3 else row[column]
                row[column] = chance.choice([row[column][:place] + row[column][place + 1 :], "", moved])
            yield [f"{person}-{copy}", *row]
            if not (records := records - 1):
                return


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    for name, triples in zip(["messy.tsv", "messy_missing.tsv"], messy_graph(), strict=False):
        (folder / name).write_text("".join("\t".join(triple) + "\n" for triple in triples), "utf-8")
