"""Writes a small invented company as RDF, with some mentors, leads and offices left out.

python examples/company.py [FOLDER]
"""

import random
import sys
from datetime import date, timedelta
from pathlib import Path

PREFIXES = "@prefix : <http://example.org/> .\n@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .\n"
CITIES = ["Bergen", "Cork", "Ghent"]
GIVEN_NAMES = [
    "Ada",
    "Ben",
    "Cleo",
    "Dev",
    "Eva",
    "Finn",
    "Gus",
    "Hana",
    "Ines",
    "Jon",
    "Kai",
    "Lena",
    "Mo",
    "Nia",
    "Omar",
]
FAMILY_NAMES = [
    "Abara",
    "Berg",
    "Costa",
    "Diaz",
    "Eze",
    "Fox",
    "Gill",
    "Holm",
    "Ito",
    "Jara",
    "Kent",
    "Lund",
    "Mora",
    "Nagy",
]
MISSING = 0.12


def known_and_missing(seed=0):
    """Two lists of Turtle statements.

    People mentor those of their team and city who were hired later. A lead has been on a project with a budget of
    at least 500. A person's office is the site of their team.
    """
    chance, known, missing = random.Random(seed), [], []

    def maybe(statement):
        (missing if chance.random() < MISSING else known).append(statement)

    sites, budgets = (
        [chance.choice(["North", "South", "Quay"]) for _ in range(24)],
        [chance.randrange(10, 800, 10) for _ in range(60)],
    )
    known += [f':team{i} a :Team ; :name "Team {i}" ; :site "{site}"' for i, site in enumerate(sites)]
    known += [
        f':project{i} a :Project ; :title "Project {i}" ; :budget {budget}'
        for i, budget in enumerate(budgets)
    ]
    names = [f"{given} {family}" for given in GIVEN_NAMES for family in FAMILY_NAMES]
    people = []
    for i, (name, days) in enumerate(zip(names, chance.sample(range(5000), len(names)), strict=True)):
        team, city, hired = (
            chance.randrange(len(sites)),
            chance.choice(CITIES),
            date(2010, 1, 1) + timedelta(days),
        )
        projects = chance.sample(range(len(budgets)), chance.choice([1, 1, 2]))
        known.append(
            f':p{i} a :Person ; :name "{name}" ; :city "{city}" ; :hired "{hired}"^^xsd:date ; :works_at :team{team}'
        )
        known += [f":p{i} :worked_on :project{project}" for project in projects]
        maybe(f':p{i} :office "{sites[team]}"')
        if any(budgets[project] >= 500 for project in projects):
            maybe(f":p{i} a :Lead")
        people.append((team, city, hired))
    for i, mentor in enumerate(people):
        for j, other in enumerate(people):
            if mentor[:2] == other[:2] and mentor[2] < other[2]:
                maybe(f":p{i} :mentors :p{j}")
    return known, missing


def write_files(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, statements in zip(("company.ttl", "company-missing.ttl"), known_and_missing(), strict=True):
        (folder / name).write_text(PREFIXES + "".join(f"{one} .\n" for one in statements), encoding="utf-8")


if __name__ == "__main__":
    write_files(Path(sys.argv[1] if sys.argv[1:] else "."))
