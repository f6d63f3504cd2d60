"""Random values, clauses that test them, and a slow, obvious way to evaluate a test."""

import json
import math
import operator
import re
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Context, Decimal
from typing import NamedTuple

from hypothesis import strategies as st

XSD = "http://www.w3.org/2001/XMLSchema#"
LONG = "ab" * 101
THINGS = [
    "ab", "ab", "Ab", "abc", "a", "b", "1", "", LONG, 1, 1, 1.0, 2, 2.5, 4, -1, True, False,
    date(2020, 1, 1), date(2020, 1, 9), datetime(2020, 1, 1, 9, tzinfo=UTC), datetime(2020, 1, 5, 9),
]  # fmt: skip
_HOURS_AND_ZONES = [(0, 0), (1, 1), (4, -5), (0, 2)]
AWKWARD_NUMBERS = [
    4.1, 3.1, 2.3, 1.3, 0.1, 1e-7, 2**53 + 1, 2.0**53, 2**63 - 1, -(2**63), 1e19, math.inf, -math.inf, math.nan,
]  # fmt: skip
AWKWARD_TIMES = [
    *(datetime(2020, 1, 1, hour, tzinfo=timezone(timedelta(hours=zone))) for hour, zone in _HOURS_AND_ZONES),
    datetime(2020, 1, 1, 9, 0, 0, 1, tzinfo=UTC),
    datetime(2020, 1, 1, 9),
]
ALL_THINGS = [*THINGS, *AWKWARD_NUMBERS, *AWKWARD_TIMES]


class Typed(NamedTuple):
    """A literal that only RDF has."""

    text: str
    datatype: str


AWKWARD_LITERALS = [
    Typed(text, datatype)
    for datatype, texts in {
        "integer": ["100000000000000000001", "100000000000000000000", "N/A", "1.5"],
        "decimal": ["9007199254740993.0", "2.50"],
        "float": ["0.1", "4.1", "NaN"],
        "double": ["1e-1", "41e-1", "9007199254740992e0"],
        "boolean": ["1", "yes"],
        "date": ["2020-01-01Z", "2020-01-01+05:00", "2020-01-02-10:00", "-0044-03-15",
                 "12020-01-01", "2020-02-30", "0000-00-00"],
        "dateTime": ["2019-12-31T24:00:00Z", "2020-01-01T00:00:00.0000001Z", "2020-01-01T09:00",
                     "-0044-03-15T12:00:00Z"],
        "dateTimeStamp": ["2020-01-01T09:00:00Z"],
        "gYear": ["2020"],
    }.items()
    for text in texts
]  # fmt: skip
_NODES = "abcde"
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# The values of one property are mostly alike, or few tests would pass.
_ALIKE = [THINGS, THINGS[:9], THINGS[9:16], THINGS[16:], THINGS[1:3] + THINGS[9:13]]


def lists_of(*groups):
    of_one_property = st.sampled_from(groups).flatmap(
        lambda things: st.lists(
            st.tuples(st.sampled_from(_NODES), st.sampled_from(things)), min_size=3, max_size=8
        )
    )
    return st.tuples(of_one_property, of_one_property).map(
        lambda both: [
            (node, name, thing) for name, own in zip("uv", both, strict=True) for node, thing in own
        ]
    )


value_lists = lists_of(*_ALIKE, AWKWARD_NUMBERS, AWKWARD_TIMES)
literal_lists = lists_of(*_ALIKE, AWKWARD_NUMBERS, AWKWARD_TIMES, AWKWARD_LITERALS)

# ① and ② stand for variables, and % for a property.
ON_ONE = [
    '%(①) = "ab"', '%(①) = "1"', "%(①) = 1", "%(①) >= 2", "%(①) < 2.5", "%(①) = true", '%(①) starts with "ab"',
    '%(①) = "AB" ignoring case', '%(①) > "ab"', "%(①) <= 2020-01-01", "%(①) > 2020-01-01T00:00:00Z",
    "%(①) = 2020-01-05T09:00:00", "u(①) < v(①)", "u(①) = v(①)", "%(①) <= 2020-01-01T00:00:00Z",
    "%(①) >= 2020-01-01T09:00:00Z", "%(①) = 2020-01-01", "%(①) = 0.1", "%(①) > 9007199254740992",
    "%(①) < 100000000000000000001",
]  # fmt: skip
ON_TWO = [
    "%(①) = %(②)", "%(①) = %(②)", "%(①) < %(②)", "%(①) >= %(②)", "%(①) starts with %(②)",
    "%(①) = %(②) ignoring case", "%(①) - %(②) >= 1", "%(①) - %(②) < 1.5", "%(①) - %(②) = 0",
    "%(①) - %(②) <= -1",
]  # fmt: skip
# [X] is a test on X, and [XY] one between X and Y.
CLAUSES = {
    "relation": [
        "[XY]", "[YX], S(X)", "~(X,Y), [XY]", "~(X,A), ~(Y,A), [YX], [X]", "~(X,A), [AY]", "~(Y,X), not [XY]",
        "[XA], ~(A,Y)", "~(X,Y), not [Y]", "at least 2 (~(X,A), [YA])", "~(X,Y), at least 2 [XA]",
    ],
    "class": [
        "[X]", "S(X), not [X]", "~(X,A), [A]", "~(X,A), [XA]", "[AX], S(A)", "~(X,A), ~(X,B), [AB]", "~(X,_), T(X)",
        "~(X,A), ~(A,B), S(B), ~(X,C), T(C)", "~(X,A), ~(A,B), ~(X,B)", "at least 2 (~(X,A), [A])",
        "T(X), not (~(X,A), [A])",
    ],
    "property": [
        '"ab" <- S(X)', "2 <- ~(X,A), [A]", "true <- [X]", "2020-01-01 <- ~(_,X)", "Y <- v(X) = Y",
        "Y <- ~(X,A), %(A) = Y", "Y <- ~(A,X), u(A) = Y, T(X)", "Y <- at least 2 (~(X,A), %(A) = Y)",
        "Y <- v(X) = v(A), u(A) = Y",
    ],
}  # fmt: skip
HEADS = {"relation": "p(X,Y) <- ", "class": "K(X) <- ", "property": "u(X) = "}


@st.composite
def filled(draw, text):
    def test(found):
        own = draw(st.sampled_from(ON_TWO if found[2] else ON_ONE))
        return own.replace("①", found[1]).replace("②", found[2])

    text = re.sub(r"\[(\w)(\w?)\]", test, text)
    return re.sub("[~%]", lambda sign: draw(st.sampled_from("pqr" if sign[0] == "~" else "uv")), text)


def clause_texts(kind):
    return st.sampled_from(CLAUSES[kind]).map(HEADS[kind].__add__).flatmap(filled)


def is_read(thing):
    return not isinstance(thing, list) and thing not in ("", LONG) and thing == thing


def kind(thing):
    if isinstance(thing, datetime):
        return "zoned" if thing.tzinfo else "local"
    return "number" if type(thing) in (int, float) else type(thing).__name__


def passes(test, things):
    """`things` has one Python value for each of the test's properties."""
    if test.constant and len(things) == 2:
        if {kind(thing) for thing in things} != {"number"}:
            return False
        if things[0] == things[1] and math.isinf(things[0]):
            return False
        difference = Context(prec=99).subtract(*(Decimal(str(thing)) for thing in things))
        return _ORDERS.get(test.operator, operator.eq)(difference, Decimal(test.constant.text))
    left, right = [*things, test.constant.native()] if test.constant else things
    if kind(left) != kind(right):
        return False
    if test.operator == "starts with":
        return kind(left) == "str" and left.startswith(right)
    if test.operator == "= ignoring case":
        return kind(left) == "str" and left.lower() == right.lower()
    return (
        left == right
        if test.operator == "="
        else kind(left) != "bool" and _ORDERS[test.operator](left, right)
    )


def literal(thing, variant=0):
    """As N-Triples writes it. Variants are other spellings of the same value."""
    if isinstance(thing, str):
        return json.dumps(thing) + ["", "@en", f"^^<{XSD}token>"][variant % 3]
    if isinstance(thing, Typed):
        return f'"{thing.text}"^^<{XSD}{thing.datatype}>'
    if isinstance(thing, bool):
        return f'"{str(thing).lower()}"^^<{XSD}boolean>'
    if isinstance(thing, int):
        return f'"{thing:0{2 + variant % 2}}"^^<{XSD}{"long" if variant % 2 else "integer"}>'
    if isinstance(thing, float):
        text = str(thing).replace("inf", "INF").replace("nan", "NaN")
        return f'"{text}"^^<{XSD}{"double" if variant % 2 or text.strip("-.0123456789") else "decimal"}>'
    return f'"{thing.isoformat()}"^^<{XSD}{"dateTime" if isinstance(thing, datetime) else "date"}>'
