"""How entities, relations and types are identified, shown and looked up."""

import difflib
import hashlib
import heapq
import json
import operator
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeAlias, TypeVar, cast

from kg_lnn._base.errors import KgLnnError
from .values import ValueName

# A name or IRI, or (key label, value), so that the person "Ray" and the film "Ray" differ.
Node: TypeAlias = str | tuple[str, str | int]
Triple: TypeAlias = tuple[Node, str, Node]
Name = TypeVar("Name", bound=Node)

LONGEST_NAME = 10_000

# The relation of the fact that a node has a type.
TYPE_RELATION = "rdf:type"
TYPE_RELATIONS = frozenset({TYPE_RELATION, "http://www.w3.org/1999/02/22-rdf-syntax-ns#type"})

_IRI = re.compile(r"(?:[a-z][a-z0-9+.-]*://|urn:)(?:\S*[/#:])?([^/#:\s]+)/?", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"\w[\w/:.@-]*")
_KEYWORDS = frozenset({"and", "or", "not", "in", "edges", "true", "false"})
_MOST_NAMES_COMPARED = 2000
_MOST_NAMES_LISTED = 8


def node_text(node: Node) -> str:
    return node if isinstance(node, str) else f"{node[0]}:{node[1]}"


def digest_name(node: Node) -> str:
    """What a node goes by if its key must not be shown. Like a blank node, it is never a rule's constant."""
    return f"_:{hashlib.sha256(node_text(node).encode(errors='replace')).hexdigest()[:16]}"


def name_text(name: str) -> str:
    """Quotes a name that could be mistaken for the rule's own punctuation."""
    plain = _PLAIN_NAME.fullmatch(name) and name.lower() not in _KEYWORDS
    return name if plain else json.dumps(name, ensure_ascii=not name.isprintable())


def identifiers(names: Iterable[str], reserved: Callable[[str], bool]) -> list[str]:
    """Distinct ASCII identifiers without a double underscore, as close to the names as may be."""
    taken: dict[str, None] = {}
    for name in names:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
        stem = stem if stem[:1].isalpha() else f"n{stem}"
        identifier, copy = stem, 1
        while identifier in taken or reserved(identifier):
            copy += 1
            identifier = f"{stem}_{copy}"
        taken[identifier] = None
    return list(taken)


def node_order(node: Node) -> tuple[str, bool, bool, str | int]:
    """A sort key under which names and keyed nodes can be mixed."""
    if isinstance(node, str):
        return "", False, False, node
    return node[0], True, isinstance(node[1], str), node[1]


def as_names(names: str | Iterable[str]) -> list[str]:
    """One name is not a list of its letters."""
    return list(map(as_name, [names] if isinstance(names, str | int) else names))


def as_name(thing: Any) -> Any:
    """A whole number, be it NumPy's or torch's, stands for its digits, as in a table."""
    if not isinstance(thing, str | bool):
        with suppress(TypeError):
            return (
                (thing[0], operator.index(thing[1]))
                if type(thing) is tuple and len(thing) == 2
                else str(operator.index(thing))
            )
    return thing


def as_triple(item: Any) -> Triple:
    """Checks a fact that a caller passed in."""
    parts = tuple(item) if isinstance(item, Iterable) and not isinstance(item, str) else ()
    if len(parts) != 3 or not isinstance(relation := as_name(parts[1]), str) or not relation:
        raise KgLnnError(f"a fact must be (head, relation, tail) with a name for the relation, not {item!r}")
    return _as_node(as_name(parts[0]), item), str(relation), _as_node(as_name(parts[2]), item)


def _as_node(node: Any, fact: Any) -> Node:
    if isinstance(node, str) and node:
        return node if isinstance(node, ValueName) else str(node)
    match node:
        case (str(label), str(value) | int(value)):
            return label, value
    raise KgLnnError(f"an entity must be a name or (label, key), not {node!r} as in {fact!r}")


@dataclass(frozen=True)
class Vocabulary:
    """Labels, IRI prefixes, and the display names of entities."""

    labels: Mapping[Node, str] = field(default_factory=dict)
    prefixes: Mapping[str, str] = field(default_factory=dict)
    # These need not be unique, so they stand for an entity only where no other spelling fits.
    display_names: Mapping[Node, str] = field(default_factory=dict)

    # For each name that is gone, the one that took its place.
    merged: Mapping[Node, Node] = field(default_factory=dict)

    def shown(self, name: Node) -> str:
        if isinstance(name, ValueName):
            return str(name)
        return self.display_names.get(name) or self.labels.get(name) or node_text(name)

    def short_names(self, names: Iterable[str]) -> dict[str, str]:
        """For each name, the most readable spelling that no other of them has."""
        spellings = {name: self.spellings(name) for name in names}
        uses = Counter(text for texts in spellings.values() for text in set(texts))
        return {name: next((t for t in texts if uses[t] == 1), name) for name, texts in spellings.items()}

    def spellings(self, name: Node) -> list[str]:
        """The ways to type a name, the most readable first."""
        label = [self.labels[name]] if name in self.labels else []
        if not isinstance(name, str):
            return [*label, str(name[1]), node_text(name)]
        iri = _IRI.fullmatch(name)
        if iri is None:
            return [*label, name]
        prefixed = sorted(
            f"{p}:{name[len(base) :]}" for p, base in self.prefixes.items() if name.startswith(base)
        )
        return [*label, iri[1], *sorted(prefixed, key=len), name, f"<{name}>"]

    def restricted_to(self, names: Collection[str]) -> "Vocabulary":
        labels: dict[Node, str] = {name: self.labels[name] for name in sorted(names) if name in self.labels}
        used = {
            p: base for p, base in sorted(self.prefixes.items()) if any(n.startswith(base) for n in names)
        }
        return Vocabulary(labels, used)


class Directory(Generic[Name]):
    """Finds the known name that a user means: itself, or its label, prefixed name or local name."""

    def __init__(self, kind: str, known: Collection[Name], vocabulary: Vocabulary) -> None:
        self._kind, self._known, self._vocabulary = kind, known, vocabulary

    def find(self, typed: Node) -> Name | None:
        """Raises KgLnnError if several names fit."""
        if typed in self._known:
            return cast(Name, typed)
        # A graph leaves out the id spaces that it does not need.
        if isinstance(typed, tuple) and typed[1] in self._known:
            return cast(Name, typed[1])
        text = node_text(typed)
        if (kept := self._vocabulary.merged.get(text)) in self._known:
            return cast(Name, kept)
        meant = self._meanings.get(text) or self._loose_meanings.get(_loosely(text), [])
        if len(meant) > 1:
            raise KgLnnError(f"{self._kind} {text!r} is ambiguous: it could be {_listed(meant)}")
        if not meant and (concealed := digest_name(text)) in self._known:
            return cast(Name, concealed)
        return meant[0] if meant else self._by_digest.get(text) if text.startswith("_:") else None

    def means_only(self, text: str, name: Name) -> bool:
        return text == name or (text not in self._known and self._meanings.get(text) == [name])

    def require(self, typed: Node) -> Name:
        typed = _as_node(as_name(typed), typed) if typed != "" else typed
        found = self.find(typed)
        if found is None:
            raise KgLnnError(self.unknown(typed))
        return found

    def unknown(self, typed: Node) -> str:
        """A message that gives the nearest names."""
        text = node_text(typed)
        wanted = text.casefold()[:200]
        # difflib is slow, so in a large graph it sees only the names that share most letter pairs.
        pairs = {wanted[i : i + 2] for i in range(min(len(wanted), 40) - 1)}
        spellings = {spelling.casefold(): spelling for spelling in sorted(self._meanings)}
        compared = heapq.nlargest(_MOST_NAMES_COMPARED, spellings, lambda s: sum(pair in s for pair in pairs))
        close = [
            spellings[spelling] for spelling in difflib.get_close_matches(wanted, compared, n=3, cutoff=0.5)
        ]
        if close:
            return f"unknown {self._kind} {text!r}; nearest: {_listed(close)}"
        few = 0 < len(self._known) <= _MOST_NAMES_LISTED
        return f"unknown {self._kind} {text!r}" + (f"; there are {_listed(self._known)}" if few else "")

    @cached_property
    def _meanings(self) -> dict[str, list[Name]]:
        meanings: dict[str, list[Name]] = {}
        for name in self._known:
            for spelling in set(self._vocabulary.spellings(name)):
                meanings.setdefault(spelling, []).append(name)
        displayed: dict[str, list[Name]] = {}
        for name in self._known if self._vocabulary.display_names else ():
            if text := self._vocabulary.display_names.get(name):
                displayed.setdefault(text, []).append(name)
        return displayed | meanings

    @cached_property
    def _by_digest(self) -> dict[str, Name]:
        return {digest_name(name): name for name in self._known if isinstance(name, tuple)}

    @cached_property
    def _loose_meanings(self) -> dict[str, list[Name]]:
        meanings: dict[str, dict[Name, None]] = {}
        for spelling, names in self._meanings.items():
            meanings.setdefault(_loosely(spelling), {}).update(dict.fromkeys(names))
        return {spelling: list(names) for spelling, names in meanings.items()}


def _loosely(text: str) -> str:
    """An editor may compose accents anew or change spaces, and nobody sees the difference."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _listed(names: Iterable[Node]) -> str:
    return ", ".join(repr(node_text(name)) for name, _ in zip(names, range(_MOST_NAMES_LISTED), strict=False))
