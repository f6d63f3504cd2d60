"""Tells from its name whether a property holds passwords, tokens or keys, which are not read unless asked for."""

import re
from collections.abc import Collection
from functools import cache

from .display import local_name

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = re.compile(r"pass ?(w(or)?d|phrase|code)|passwort|kennwort|contrase|mot de passe")
# These name a credential only as the last word: `token_count` and `secret_santa` are none.
_SECRET = re.compile(
    r"(\b(pwd?|pin|t?otp|jwt|salt|credentials?)|token|secret"
    r"|(api|access|secret|private|signing|encryption|licen[cs]e|session|ssh) ?key)"
    r"( ?(hash(ed)?|digest|value|encrypted|plain|old|new))*$"
)


@cache
def is_credential(name: str) -> bool:
    words = " ".join(_WORD.findall(re.split(r"[/#:]", name.strip("<>"))[-1])).lower()
    return bool(_PASSWORD.search(words) or _SECRET.search(words))


def is_withheld(name: str, included: Collection[str]) -> bool:
    """Whether a property is named like a credential, and the user has not asked for it."""
    return is_credential(name) and local_name(name) not in map(local_name, included)
