"""Matches a parsed template to a graph: names, slot domains, and every check that needs no join."""

from dataclasses import replace

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.feasible_region import DEFAULT_ALPHA, check_alpha
from kg_lnn._base.wording import option
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Directory
from kg_lnn._rules.formulas import MOST_DEPTH, free_variables, nodes_in, rebuilt, shape_problem
from kg_lnn._rules.parser import Choice, Parsed
from kg_lnn._rules.tree import And, Atom, Compare, Definition, Formula, Not, Or, Slot, Use

_KINDS = {1: "type", 2: "relation"}


def resolve(
    parsed: Parsed, graph: IndexedGraph, *, labelled: bool = True
) -> dict[str, tuple[Definition, ...]]:
    """For each target, the definitions that it needs and then its own. Every weight is 1.

    A head that the graph has facts of is a target, and any other is an intermediate predicate. Unless the
    graph is `labelled`, a head that nothing uses is a target too.
    """
    resolver = _Resolver(parsed, graph)
    targets: dict[str, tuple[Definition, ...]] = {}
    for definition in parsed.definitions:
        head = definition.head
        if definition.value is not None:
            raise parsed.error(
                f"a template cannot infer a value; give such a clause with {option('rules')}",
                ("head", head.predicate),
            )
        known = resolver.find(head)
        if known is not None and known in targets:
            raise parsed.error(
                f"{known!r} has two rules; join their bodies with 'or'", ("head", head.predicate)
            )
        if known is None and (head.predicate in resolver.used or labelled):
            if head.predicate not in resolver.used:
                cause = resolver.directories[len(head.variables)].unknown(head.predicate)
                raise parsed.error(f"there are no facts to learn from: {cause}", ("head", head.predicate))
            continue
        needed: dict[str, Definition] = {}
        own = resolver.definition(definition, needed, (), known or head.predicate)
        targets[own.head.predicate] = _checked(parsed, (*needed.values(), own), head.predicate)
    if not targets:
        raise parsed.error("no head is a relation or type of the graph, so there is nothing to learn")
    resolver.check_statements()
    return targets


class _Resolver:
    def __init__(self, parsed: Parsed, graph: IndexedGraph) -> None:
        self._parsed, self._graph = parsed, graph
        self.directories = {
            1: Directory("type", graph.type_ids, graph.vocabulary),
            2: graph.relation_directory,
        }
        self._nodes = [node for definition in parsed.definitions for node in nodes_in(definition.body)]
        self.used = {node.predicate for node in self._nodes if isinstance(node, Atom)}
        self._intermediate = {d.head.predicate: d for d in parsed.definitions if self.find(d.head) is None}

    def find(self, atom: Atom) -> str | None:
        try:
            return self.directories[len(atom.variables)].find(atom.predicate)
        except KgLnnError as error:
            raise self._parsed.error(str(error), atom.predicate) from None

    def definition(
        self, definition: Definition, needed: dict[str, Definition], inside: tuple[str, ...], target: str
    ) -> Definition:
        """Adds the intermediate predicates that it uses to `needed`."""
        parsed, name = self._parsed, definition.head.predicate

        def change(node: Formula) -> Formula:
            if isinstance(node, And | Or):
                try:
                    check_alpha(len(node.operands), parsed.settings.get("alpha", DEFAULT_ALPHA))
                except KgLnnError as error:
                    raise parsed.error(str(error), node.name) from None
                return replace(node, weights=(1.0,) * len(node.operands))
            if isinstance(node, Slot):
                return self._slot(node, target)
            if isinstance(node, Compare):
                return replace(node, properties=tuple(map(self._property, node.properties)))
            if not isinstance(node, Atom):
                return node
            if node.predicate not in self._intermediate:
                return self._known(node)
            other, place = self._intermediate[node.predicate], (node.predicate, node.variables)
            if node.predicate in (*inside, name):
                raise parsed.error(f"{node.predicate!r} is defined through itself", place)
            if len(inside) >= MOST_DEPTH:
                raise parsed.error(f"a template is limited to {MOST_DEPTH} levels", place)
            if len(other.head.variables) != len(node.variables):
                raise parsed.error(f"{node.predicate!r} takes {len(other.head.variables)} variables", place)
            if node.predicate not in needed:
                needed[node.predicate] = self.definition(other, needed, (*inside, name), target)
            return Use(node.predicate, node.variables)

        variables = dict.fromkeys([*definition.head.variables, *free_variables(definition.body)])
        universes = tuple(
            self._known(Atom(parsed.universes[v], (v,))) for v in variables if v in parsed.universes
        )
        for variable in definition.head.variables:
            if variable not in free_variables(definition.body) and variable not in parsed.universes:
                raise parsed.error(
                    f"the head's variable {variable} is unbound: the body lacks it", ("head", name)
                )
        head = Atom(name if inside else target, definition.head.variables)
        return Definition(head, rebuilt(definition.body, change), universes)

    def check_statements(self) -> None:
        """A domain or universe that applies to nothing is a typing mistake."""
        parsed, arities = self._parsed, dict[str, int]()
        for node in self._nodes:
            if isinstance(node, Slot) and arities.setdefault(node.name, len(node.variables)) != len(
                node.variables
            ):
                raise parsed.error(
                    f"?{node.name} takes {arities[node.name]} variables", (f"?{node.name}", node.variables)
                )
        for name in sorted(parsed.domains.keys() - arities.keys()):
            raise parsed.error(f"no rule has the slot ?{name}", ("domain", name))
        variables = {v for d in parsed.definitions for v in (*d.head.variables, *free_variables(d.body))}
        for name in sorted(parsed.universes.keys() - variables):
            raise parsed.error(
                f"no rule has the variable {name} (a slot's name begins with ?)", ("universe", name)
            )

    def _property(self, name: str) -> str:
        try:
            return self._graph.property_directory.require(name)
        except KgLnnError as error:
            raise self._parsed.error(str(error), name) from None

    def _known(self, atom: Atom) -> Atom:
        name, arity = self.find(atom), len(atom.variables)
        if name is not None:
            return Atom(name, atom.variables)
        if self.directories[3 - arity].find(atom.predicate) is not None:
            cause = f"{atom.predicate!r} is a {_KINDS[3 - arity]}, and a {_KINDS[arity]} is needed here"
        else:
            cause = self.directories[arity].unknown(atom.predicate)
        raise self._parsed.error(cause, (atom.predicate, atom.variables), atom.predicate)

    def _slot(self, slot: Slot, target: str) -> Slot:
        listed = self._parsed.domains.get(slot.name)
        if listed is None and len(slot.variables) == 1:
            listed = [Choice(name) for name in self._graph.types if name != target]
        elif listed is None:
            listed = [Choice(name, inverse) for name in self._graph.relations for inverse in (False, True)]
        if not listed:
            raise self._parsed.error(f"the graph has no type for ?{slot.name} to choose", f"?{slot.name}")
        operands: list[Atom | Not[Atom]] = []
        for choice in dict.fromkeys(listed):
            atom = self._known(Atom(choice.predicate, slot.variables[:: -1 if choice.inverse else 1]))
            operands.append(Not(atom) if choice.negated else atom)
        return replace(slot, weights=(1.0,) * len(operands), operands=tuple(operands))


def _checked(parsed: Parsed, definitions: tuple[Definition, ...], name: str) -> tuple[Definition, ...]:
    if problem := shape_problem(definitions):
        raise parsed.error(problem, ("head", name))
    return definitions
