"""Checks on the values of a JSON document. They raise TypeError or ValueError."""

import json
import math
from typing import Any, TypeVar

_LARGEST_NUMBER = 1e18

_Value = TypeVar("_Value")


def typed(value: Any, kind: type[_Value]) -> _Value:
    if type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}, found {json.dumps(value)[:80]}")
    return value


def count(value: Any, least: int = 0) -> int:
    if typed(value, int) < least or value > _LARGEST_NUMBER:
        raise ValueError(f"{value} is out of range")
    return int(value)


def number(value: Any, least: float = -math.inf) -> float:
    if type(value) not in (int, float) or not (least <= value and abs(value) < _LARGEST_NUMBER):
        raise ValueError(f"{json.dumps(value)[:80]} is not a number in range")
    return float(value)


def texts(value: Any) -> tuple[str, ...]:
    return tuple(typed(text, str) for text in typed(value, list))
