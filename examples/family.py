"""Writes an invented family graph with a tenth of its facts missing.

    python examples/family.py FOLDER

FOLDER/family.tsv is what is known, and FOLDER/missing.tsv is what was left out.
"""

import itertools
import random
import sys
from dataclasses import dataclass, field
from pathlib import Path

Fact = tuple[str, str, str]

WOMEN = "Zoë Ada Bea Cleo Dara Eve Fay Gita Hana Ines June Kaja Lena Mira Nia Olga Pia Rosa Suki Tove"
MEN = "Abe Ben Carl Dev Eli Finn Gus Hugo Ivo Jon Kofi Leo Max Nils Omar Paul Ravi Sam Tom Udo"
SURNAMES = "Abara Berg Costa Dunn Endo Faye Gill Horvat Ito Jara Kent Lund"
TOWNS = "Accra Bergen Cork Graz Kobe Lima Porto Pune"


@dataclass(eq=False)
class Person:
    name: str
    male: bool
    town: str
    children: list["Person"] = field(default_factory=list)


def family_facts(surname: str, chance: random.Random) -> list[Fact]:
    """Three generations. (a, "uncle", b) reads "a is an uncle of b"."""
    names = {False: iter(WOMEN.split()), True: iter(MEN.split())}
    facts: list[Fact] = []

    def new_person(male: bool, town: str) -> Person:
        person = Person(f"{next(names[male])} {surname}", male, town)
        facts.append((person.name, "lives_in", town))
        return person

    def marry(person: Person, sexes: list[bool], towns: list[str]) -> list[Person]:
        couple = [person, new_person(not person.male, person.town)]
        facts.extend((a.name, "spouse", b.name) for a, b in itertools.permutations(couple))
        children = [new_person(male, chance.choice(towns)) for male in sexes]
        for parent in couple:
            parent.children = children
            facts.extend((parent.name, "parent", child.name) for child in children)
        for a, b in itertools.permutations(children, 2):
            facts.append((a.name, "brother" if a.male else "sister", b.name))
        return couple

    towns = TOWNS.split()
    founders = marry(new_person(True, chance.choice(towns)), [True, False, chance.random() < 0.5], towns)
    for child in founders[0].children:
        marry(child, [chance.random() < 0.5 for _ in range(chance.randint(1, 3))], [child.town])
    for child in founders[0].children:
        for grandchild in child.children:
            facts.extend((founder.name, "grandparent", grandchild.name) for founder in founders)
            siblings = (other for other in founders[0].children if other is not child)
            facts.extend((s.name, "uncle" if s.male else "aunt", grandchild.name) for s in siblings)
    return facts


def known_and_missing() -> tuple[list[Fact], list[Fact]]:
    chance = random.Random(0)
    facts = [fact for surname in SURNAMES.split() for fact in family_facts(surname, chance)]
    missing = set(chance.sample(facts, len(facts) // 10))
    return [fact for fact in facts if fact not in missing], sorted(missing)


def write_files(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, facts in zip(("family.tsv", "missing.tsv"), known_and_missing(), strict=True):
        (folder / name).write_text("".join("\t".join(fact) + "\n" for fact in facts), encoding="utf-8")
        print(f"Wrote {len(facts)} facts to {folder / name}")


if __name__ == "__main__":
    write_files(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
