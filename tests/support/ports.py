"""An invented graph with no error: ports in regions, with values, and ferries that run both ways."""

import random

import rdflib

from kg_lnn.connectors import read

EX = "http://example.org/"
PREFIXES = f"@prefix : <{EX}> .\n@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .\n"


def statements(ports=120, regions=24):
    chance, lines = random.Random(0), []
    for i in range(regions):
        lines += [
            f":r{i} a :Region",
            f':r{i} :tag "R-{i:02}"',
            f":r{i} :partOf :land{i % 4}",
            f":land{i % 4} a :Land",
        ]
    for i in range(ports):
        region = i % regions
        lines += [
            f":p{i} a :Port",
            f":p{i} :in :r{region}",
            f":r{region} :has :p{i}",
            f":p{i} :land :land{region % 4}",
            f':p{i} :code "{"".join(chance.sample("ABCDEFGHJKLMNPQRSTUVWXYZ", 4))}"',
            f":p{i} :depth {chance.randrange(40, 200) / 10}",
            f':p{i} :opened "{chance.randrange(1850, 2000)}"',
            f':p{i} :surveyed "{chance.randrange(1990, 2020)}-05-{chance.randrange(10, 29)}"^^xsd:date',
            f':p{i} :status "{chance.choice(["open", "closed"])}"',
        ]
        for other in (chance.randrange(ports) for _ in range(2)):
            lines += [f":p{i} :ferry :p{other}", f":p{other} :ferry :p{i}"] * (other != i)
    return list(dict.fromkeys(lines))


def turtle(remove=(), add=()):
    """Without the statements that begin with one of `remove`."""
    kept = [line for line in statements() if not line.startswith(tuple(remove))]
    return PREFIXES + "".join(f"{line} .\n" for line in [*kept, *add])


def graph_with(remove=(), add=()):
    return read(rdflib.Graph().parse(data=turtle(remove, add)))


# What to remove and add, and then the finding's kind, the fact that it doubts, and one that it expects.
ERRORS = {
    "moved link": ([":p3 :land"], [":p3 :land :land0"], "unexpected", "p3 land land0", "p3 land land3"),
    "moved beside its inverse": ([":p4 :in"], [":p4 :in :r9"], "unexpected", "p4 in r9", "p4 in r4"),
    "second link": ([], [":p5 :in :r10"], "contradiction", "p5 in r10", None),
    "second value": ([], [':p6 :code "QQQQ"'], "contradiction", None, None),
    "too deep": ([":p7 :depth"], [":p7 :depth 950"], "value", "p7 depth 950", None),
    "negative": ([":p8 :depth"], [":p8 :depth -2.5"], "value", "p8 depth -2.5", None),
    "year as text": ([":p9 :opened"], [':p9 :opened "2985"'], "value", "p9 opened 2985", None),
    "far date": (
        [":p10 :surv"],
        [':p10 :surveyed "1020-05-11"^^xsd:date'],
        "value",
        "p10 surveyed 1020-05-11",
        None,
    ),
    "no such date": (
        [":p11 :surv"],
        [':p11 :surveyed "2001-13-45"^^xsd:date'],
        "value",
        "p11 surveyed 2001-13-45",
        None,
    ),
    "text for a number": ([":p12 :depth"], [':p12 :depth "deep"'], "value", "p12 depth deep", None),
    "pattern": ([":p13 :code"], [':p13 :code "n/a"'], "value", "p13 code n/a", None),
    "choice": ([":p14 :status"], [':p14 :status "opne"'], "value", "p14 status opne", None),
    "no value": ([":p15 :code"], [], "missing", None, None),
    "no link": ([":p16 :land"], [], "missing", None, "p16 land land0"),
    "wrong class": ([":p17 a"], [":p17 a :Region"], "class", "p17 rdf:type Region", "p17 rdf:type Port"),
    "second class": ([], [":p18 a :Region"], "class", "p18 rdf:type Region", None),
    "wrong end": ([], [":p19 :ferry :land1"], "unexpected", "p19 ferry land1", None),
}


def with_all_errors():
    """The arguments of `turtle`."""
    return ([line for one in ERRORS.values() for line in one[part]] for part in (0, 1))


def short(fact):
    return fact and " ".join(str(name).removeprefix(EX) for name in fact)
