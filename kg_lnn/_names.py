"""How entities, relations and types are identified, shown and looked up."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from ._errors import KgLnnError

# A name or IRI, or (key label, value), so that the person "Ray" and the film "Ray" differ.
Node: TypeAlias = str | tuple[str, str | int]
Triple: TypeAlias = tuple[Node, str, Node]

_IRI = re.compile(r"(?:[a-z][a-z0-9+.-]*://|urn:)\S*?([^/#:\s]+)/?", re.IGNORECASE)
_MOST_NAMES_COMPARED = 50_000


def node_text(node: Node) -> str:
    return node if isinstance(node, str) else f"{node[0]}:{node[1]}"


def node_order(node: Node) -> tuple[str, bool, bool, str | int]:
    """A sort key under which names and keyed nodes can be mixed."""
    if isinstance(node, str):
        return "", False, False, node
    return node[0], True, isinstance(node[1], str), node[1]


@dataclass(frozen=True)
class Vocabulary:
    """Display labels and IRI prefixes."""

    labels: Mapping[Node, str] = field(default_factory=dict)
    prefixes: Mapping[str, str] = field(default_factory=dict)

    def display(self, name: Node) -> str:
        """The label if there is one, else the prefixed name, else the name itself."""
        return self.labels.get(name) or self._prefixed(node_text(name))

    def distinct_displays(self, names: Iterable[str]) -> dict[str, str]:
        """Display names, giving up a label wherever two names share it."""
        shown = {name: self.display(name) for name in names}
        uses = Counter(shown.values())
        return {name: text if uses[text] == 1 else self._prefixed(name) for name, text in shown.items()}

    def resolve(self, typed: Node, known: Collection[Node], kind: str) -> Node:
        """The known name that the user means: itself, or its prefixed name, label or local name.

        Raises:
            KgLnnError: No name fits (the message gives the nearest), or several do.
        """
        if typed in known:
            return typed
        text = node_text(typed)
        expanded = self._expanded(text)
        if expanded in known:
            return expanded
        meant = [name for name in known if text in self._aliases(name)]
        if len(meant) == 1:
            return meant[0]
        if meant:
            listed = ", ".join(repr(self._prefixed(node_text(name))) for name in meant[:5])
            raise KgLnnError(f"{kind} {text!r} is ambiguous: it could be {listed}")
        nearest = ", ".join(map(repr, self._nearest(text, known)))
        raise KgLnnError(f"unknown {kind} {text!r}" + (f"; nearest: {nearest}" if nearest else ""))

    def _expanded(self, text: str) -> str:
        if text.startswith("<") and text.endswith(">"):
            return text[1:-1]
        prefix, colon, local = text.partition(":")
        return self.prefixes[prefix] + local if colon and prefix in self.prefixes else text

    def _prefixed(self, text: str) -> str:
        fitting = [(len(iri), prefix) for prefix, iri in self.prefixes.items() if text.startswith(iri)]
        if not fitting:
            return text
        length, prefix = max(fitting)
        return f"{prefix}:{text[length:]}"

    def _aliases(self, name: Node) -> list[str]:
        """The ways to type a name, the most readable last."""
        aliases = [node_text(name)]
        if not isinstance(name, str):
            aliases.append(str(name[1]))
        elif iri := _IRI.fullmatch(name):
            aliases.append(iri[1])
        if name in self.labels:
            aliases.append(self.labels[name])
        return aliases

    def _nearest(self, text: str, known: Collection[Node]) -> list[str]:
        spellings = {alias.casefold(): alias for name in known for alias in self._aliases(name)}
        wanted = text.casefold()
        # difflib is slow, so in a large graph it sees only the names that share most letter pairs.
        pairs = {wanted[i : i + 2] for i in range(min(len(wanted), 40) - 1)}
        compared = list(spellings)
        if len(compared) > _MOST_NAMES_COMPARED:
            compared.sort(key=lambda spelling: -sum(pair in spelling for pair in pairs))
        close = difflib.get_close_matches(wanted, compared[:_MOST_NAMES_COMPARED], n=3, cutoff=0.4)
        return [spellings[spelling] for spelling in close]
