"""What `enrich` and `undo` need of a database, and which one a source is."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.credentials import is_credential, is_withheld
from kg_lnn._graph.marks import VERSION
from kg_lnn._graph.names import TYPE_RELATIONS, Triple, as_names
from kg_lnn._graph.origin import DEFAULT_TIMEOUT, Key, Needs, Origin
from kg_lnn._rules.needs import needs_of
from ._changes import JobRecord, Missed, Plan, Written
from ._lease import Claim

if TYPE_CHECKING:
    from kg_lnn._graph.builder import GraphBuilder
    from kg_lnn._graph.indexed import IndexedGraph
    from kg_lnn._inference.results import Fact
    from kg_lnn._review.decisions import Review
    from kg_lnn._rules.model import Learned


Names: TypeAlias = str | Iterable[str]
Keys: TypeAlias = Names | Mapping[str, str]

_NEO4J_URI = re.compile(r"(bolt|neo4j)(\+s|\+ssc)?://", re.IGNORECASE)
_HTTP_URL = re.compile(r"https?://", re.IGNORECASE)


@dataclass(frozen=True)
class StoreOptions:
    database: str | None = None
    keys: tuple[tuple[str | None, str], ...] = ()  # None stands for every label
    needs_display: bool = True  # not if it is only what a model remembers
    learned_keys: tuple[Key, ...] = ()  # for when none are given
    types: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    truth_property: str | None = None
    same_type: bool = False
    graphs: tuple[str, ...] = ()
    lenient: bool = False
    timeout: float = DEFAULT_TIMEOUT
    update_url: str | None = None
    values: bool = True
    display: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    merge: tuple[Triple, ...] = ()  # the pairs of nodes or relations that are one
    exclude: tuple[str, ...] = ()  # as far as reading goes, only keys
    needs: Needs | None = None  # by default, everything is read

    def __post_init__(self) -> None:
        if not 0 < self.timeout < 1e6:
            raise KgLnnError(f"the time-out must be between 0 and a million seconds, not {self.timeout}")

    def or_as_learned(self, origin: Origin, source: object) -> StoreOptions:
        """Whatever is not given is as it was when the model was learned from that kind of store."""
        options = replace(self, include=self.include or origin.include)
        if not self.display:
            options = replace(options, display=origin.display, needs_display=False)
        if not is_store(source):
            return options
        options = replace(options, values=self.values and not origin.no_values)
        if is_endpoint(source):
            return replace(options, graphs=self.graphs or origin.graphs)
        return replace(
            options,
            learned_keys=origin.keys,
            types=self.types or origin.types,
            labels=self.labels or origin.labels,
            truth_property=self.truth_property or origin.truth_property,
        )

    def for_inference(self, learned: Learned, passes: int | str, *reviews: Review) -> StoreOptions:
        """Reads only what the model needs, unless something else in the run depends on the rest."""
        needs = needs_of(learned)
        decided = {fact[1] for one in reviews for fact in (*one.accepted, *one.rejected)}
        if (
            not needs
            or self.merge  # The member with the most links stands for a cluster.
            or passes != 1  # Their limit goes by the number of links.
            or any(one.rules_off or one.rules_accepted for one in reviews)  # Any relation may spell a rule.
            or decided.difference(needs.mirrored, TYPE_RELATIONS)  # A tail may be any property's value.
            or not needs.names.issuperset(self.exclude)
        ):
            return self
        return replace(self, needs=needs)

    @property
    def for_builder(self) -> dict[str, Any]:
        names = ("values", "display", "needs_display", "include", "merge", "needs")
        return {name: getattr(self, name) for name in names}

    def new_builder(self) -> GraphBuilder:
        from kg_lnn._graph.builder import GraphBuilder

        return GraphBuilder(**self.for_builder)

    def hides(self, key: str) -> bool:
        """Whether the values of this key must not name nodes."""
        return key in self.exclude or is_withheld(key, self.include)

    def check_use(self, sources: Iterable[object]) -> None:
        """An option that nothing heeds would pass for one that worked."""
        for_neo4j = self.database or self.keys or self.types or self.labels or self.truth_property
        if (for_neo4j or self.same_type) and not any(map(is_neo4j, sources)):
            raise KgLnnError("options about a database, keys, types, labels or properties are for Neo4j only")
        if self.graphs and any(map(is_neo4j, sources)):
            raise KgLnnError("named graphs are for RDF only")


def store_options(
    keys: Keys, types: Names, labels: Names, graphs: Names, display: Names, include: Names, **others: Any
) -> StoreOptions:
    """From the arguments as a caller gives them. A property that is to be displayed is asked for."""
    displayed = (text.rpartition("=")[2] for text in as_names(display))
    return StoreOptions(
        keys=_parsed_keys(keys),
        types=_sorted(types),
        labels=_sorted(labels),
        graphs=_sorted(graphs),
        display=tuple(as_names(display)),
        include=_sorted([*as_names(include), *filter(is_credential, displayed)]),
        **others,
    )


def _parsed_keys(keys: Keys) -> tuple[tuple[str | None, str], ...]:
    pairs: list[tuple[str | None, str]]
    if isinstance(keys, Mapping):
        pairs = list(keys.items())
    else:
        parts = (text.rpartition("=") for text in as_names(keys))
        pairs = [(label if equals else None, key) for label, equals, key in parts]
    if not all(key for _, key in pairs):
        raise KgLnnError("a key is a property, or Label=property")
    return tuple(pairs)


def _sorted(names: Names) -> tuple[str, ...]:
    return tuple(sorted(set(map(str, as_names(names)))))


class Store(Protocol):
    name: str  # free of credentials

    def claim(self, owner: str, run: str) -> Claim:
        """A run's claim on a job. Every later change fails unless it is held."""

    def read(self, builder: GraphBuilder, options: StoreOptions, owner: str | None = None) -> list[Written]:
        """Adds the user's own facts to the builder, and returns those that `owner` wrote."""

    def edited(self, owner: str, options: StoreOptions) -> list[Written]:
        """Those of the job's facts that a person has edited, without reading the graph."""

    def record(self, owner: str) -> JobRecord: ...

    def remember(self, owner: str, record: JobRecord) -> None:
        """Replaces the job's record, all at once. Of an empty one nothing is left in the database."""

    def check_writable(self, owner: str, graph: IndexedGraph, targets: Sequence[str]) -> None:
        """Changes nothing, and raises KgLnnError if the store would refuse a write. No targets stand for all."""

    def obstacle(self, fact: Fact) -> str | None:
        """Why the fact cannot be written, as a key of the summary's `skipped`."""

    def check(self, plan: Plan) -> None:
        """Warns of what will be slow, and refuses what would take too long."""

    def apply(self, plan: Plan, owner: str, run: str) -> Missed:
        """Each change is "added", "updated" or "retracted" in the result."""

    def runs(self) -> dict[str, dict[str, int]]:
        """By owner and run, how many facts kg-lnn wrote."""

    def remove(self, owner: str, run: str | None) -> None:
        """Takes out one run's facts, or all of a job's. An edited one only loses its marks."""


def is_neo4j(source: object) -> bool:
    if isinstance(source, str):
        return bool(_NEO4J_URI.match(source))
    return any(kind.__module__.startswith("neo4j.") for kind in type(source).__mro__)


def is_endpoint(source: object) -> bool:
    return isinstance(source, str) and bool(_HTTP_URL.match(source))


def is_store(source: object) -> bool:
    return is_neo4j(source) or is_endpoint(source)


def public_address(address: str) -> str:
    """Without a user, a password, or a query string that could hold a token."""
    scheme, _, rest = address.partition("://")
    return f"{scheme}://{re.split('[?#]', rest.rpartition('@')[2])[0]}"


def check_version(version: object, store: str, newest: int = VERSION) -> None:
    if version not in (None, *range(1, newest + 1)):
        raise KgLnnError(
            f"{store}: the job's marks have format version {version}, which needs a newer kg-lnn"
        )
