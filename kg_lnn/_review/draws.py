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

_MARK = re.compile(r"draw:([0-9a-f]{12}):([0-9]{1,10}):([01]\.[0-9]+):([0-9a-f]{12})", re.IGNORECASE)
_POSITION_BYTES = 6


class Draw(NamedTuple):
    model: str  # the fingerprint of the rules and constraints that were on
    seed: int
    min_confidence: float
    last: int = 256**_POSITION_BYTES - 1  # the highest position that was drawn

    def position(self, fact: Triple) -> int:
        text = json.dumps([self.model, self.seed, *map(node_text, fact)])
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=_POSITION_BYTES).digest())

    @property
    def mark(self) -> str:
        least = f"{self.min_confidence:.12f}".rstrip("0").ljust(3, "0")
        return f"draw:{self.model}:{self.seed}:{least}:{self.last:012x}"


def parse_mark(text: str) -> Draw | None:
    found = _MARK.fullmatch(text)
    return Draw(found[1].lower(), int(found[2]), float(found[3]), int(found[4], 16)) if found else None
