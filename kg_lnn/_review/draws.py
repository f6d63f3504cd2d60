"""Which new facts are in a random sample.

A hash gives every fact a position, and a sample is the facts up to some position. So a short mark in the review file
tells which facts were drawn, a larger sample holds the smaller one, and a fact that turns up later is drawn by the same
chance as any other.
"""

import hashlib
import json
import re
from typing import NamedTuple

from kg_lnn._graph.names import Triple, node_text
from kg_lnn._rules.model import CutOffs

_MARK = re.compile(
    r"draw:([0-9a-f]{12}):([0-9]{1,10}):([01]\.[0-9]+):([0-9a-f]{12})(?::([01]\.[0-9]+))?", re.IGNORECASE
)
_POSITION_BYTES = 6


class Draw(NamedTuple):
    model: str  # the fingerprint of the rules and constraints that were on
    seed: int
    least: CutOffs
    last: int = 256**_POSITION_BYTES - 1  # the highest position that was drawn

    def position(self, fact: Triple) -> int:
        text = json.dumps([self.model, self.seed, *map(node_text, fact)])
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=_POSITION_BYTES).digest())

    @property
    def mark(self) -> str:
        confidence, probability = (f"{one:.12f}".rstrip("0").ljust(3, "0") for one in self.least)
        mark = f"draw:{self.model}:{self.seed}:{confidence}:{self.last:012x}"
        return f"{mark}:{probability}" if self.least.probability else mark


def parse_mark(text: str) -> Draw | None:
    if found := _MARK.fullmatch(text):
        return Draw(
            found[1].lower(), int(found[2]), CutOffs(float(found[3]), float(found[5] or 0)), int(found[4], 16)
        )
    return None
