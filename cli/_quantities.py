"""Option values with a unit."""

import re
from typing import Any, ClassVar

import click


class _Quantity(click.ParamType):  # type: ignore[type-arg]  # It is generic only in newer releases.
    units: ClassVar[dict[str, float]]
    example: ClassVar[str]

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        found = re.fullmatch(r"(\d{1,12}(?:\.\d+)?|\.\d+)\s*([a-z]*)", str(value).strip().lower(), re.ASCII)
        if not found or found[2] not in self.units or not float(found[1]):
            self.fail(f"{value!r} is no positive {self.name} such as {self.example}", param, ctx)
        return float(found[1]) * self.units[found[2]]


class Seconds(_Quantity):
    name, example = "time", "90, 15m or 2h"
    units: ClassVar = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}


class Gigabytes(_Quantity):
    name, example = "size", "4GB or 800MB"
    units: ClassVar = {
        "": 1,
        "m": 1e-3,
        "mb": 1e-3,
        "mib": 2**20 / 1e9,
        "g": 1,
        "gb": 1,
        "gib": 2**30 / 1e9,
        "t": 1e3,
        "tb": 1e3,
    }
