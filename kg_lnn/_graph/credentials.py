"""Tells from its name whether a property holds passwords, tokens or keys, which are not read unless asked for."""

import re
from collections.abc import Collection
from functools import cache

from .display import local_name

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ANYWHERE = re.compile(
    r"passw(or[dt]|d)|passphrase|\bpass ?(word|code|phrase)|kennwort|contrase|mot de passe"
    r"|(api|access|secret|private|signing|encryption|licen[cs]e|session|ssh) ?keys?\b"
    r"|(api|access|auth|bearer|refresh|reset|session) ?token"
)
# These name a credential only as the last word: `token_count` and `secret_santa` are none.
_AT_THE_END = re.compile(
    r"(\b(pwd?|pin|t?otp|jwt|salt|credentials?)|token|secrets?)( ?(hash(ed)?|digest|value|encrypted|plain|old|new))*$"
)


@cache
def is_credential(name: str) -> bool:
    words = " ".join(_WORD.findall(re.split(r"[/#]", name.strip("<>"))[-1])).lower()
    return bool(_ANYWHERE.search(words) or _AT_THE_END.search(words))


def is_withheld(name: str, included: Collection[str]) -> bool:
    """Whether a property is named like a credential, and the user has not asked for it."""
    return is_credential(name) and local_name(name) not in map(local_name, included)
