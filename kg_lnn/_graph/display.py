"""Chooses the name that people know each node by."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from .names import Directory, Node, Vocabulary

_USUAL = ("name", "title")


class DisplayNames:
    """Collects the texts that may be names. `wanted` are the user's own choices, each `[LABEL=]PROPERTY`."""

    def __init__(self, wanted: Sequence[str] = (), are_needed: bool = True) -> None:
        self._are_needed = are_needed
        # An IRI may hold an equals sign too, but only after its scheme.
        self._wanted = [
            ("", text) if re.match(r"[^=]*://", text) or "=" not in text else tuple(text.split("=", 1))
            for text in wanted
        ]
        self._local_names = {*_USUAL, *(local_name(name) for _, name in self._wanted)}
        self._offers: dict[str, dict[Node, tuple[bool, str]]] = {}
        self.properties: set[str] = set()  # those that gave a name or a label

    @property
    def nodes(self) -> list[Node]:
        """Those that were offered a name."""
        return [node for offers in self._offers.values() for node in offers]

    def may_name(self, name: str) -> bool:
        """Whether the texts of this property are of any use."""
        return local_name(name) in self._local_names

    def offer(self, node: Node, name: str, text: str, language: str | None = None) -> None:
        """English or untagged wins, and then the alphabet: never the order of the source."""
        self.properties.add(name)
        offers, offer = self._offers.setdefault(name, {}), (is_foreign(language), " ".join(text.split()))
        if offer[1] and offer <= offers.get(node, offer):
            offers[node] = offer

    def rename(self, names: Mapping[Node, Node]) -> None:
        for name, offers in self._offers.items():
            self._offers[name] = {names.get(node, node): offer for node, offer in offers.items()}

    def chosen(self, members: Mapping[str, Sequence[Node]], vocabulary: Vocabulary) -> dict[Node, str]:
        """The user's choices come first, then a node's label, then its name, then its title.

        Raises:
            KgLnnError: No node has a wanted property or label, and those are needed.
        """
        names: dict[Node, str] = {}
        properties, labels = (
            Directory("property", self._offers, vocabulary),
            Directory("label", members, vocabulary),
        )
        for label, name in sorted(self._wanted, key=lambda one: not one[0]):
            if not self._are_needed and not (properties.find(name) and (not label or labels.find(label))):
                continue
            offers = self._offers[properties.require(name)]
            for node in members[labels.require(label)] if label else offers:
                if node in offers:
                    names.setdefault(node, offers[node][1])
        for usual in _USUAL:
            for name in sorted(one for one in self._offers if local_name(one) == usual):
                for node, (_, text) in self._offers[name].items():
                    if node not in vocabulary.labels:
                        names.setdefault(node, text)
        return names


def is_foreign(language: str | None) -> bool:
    return (language or "en").lower().partition("-")[0] != "en"


@cache
def local_name(name: str) -> str:
    """neosemantics writes a prefixed name as `prefix__local`."""
    return re.split(r"[/#:]|__", name.strip("<>"))[-1].casefold()
