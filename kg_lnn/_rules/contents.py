"""Lists every name and value that a model holds, for someone who is about to share it."""

from kg_lnn._graph.names import node_text
from kg_lnn._graph.values import ValueName
from .formulas import comparisons_in, nodes_in
from .model import Learned, constants_in
from .schema import bound_text
from .tree import Branch, Slot


def list_contents(learned: Learned) -> dict[str, list[str]]:
    """The distinct texts of each kind, sorted. All else in a model is figures, and the words of its format."""
    relations, origin, constants = learned.relations.values(), learned.origin, constants_in(learned.relations)
    bodies = [body for one in relations for body in one.bodies]
    tests = [test for body in bodies for test in comparisons_in(body)]
    counts = [own for one in relations for own in one.bodies.values()]
    helpers = [own for body in bodies if isinstance(body, Branch) for own in body.definitions[:-1]]
    found = {
        "predicates": [
            *learned.names,
            *learned.pending,
            *learned.vocabulary.labels.values(),
            *(one.head.predicate for one in helpers),
            *(node.name for body in bodies for node in nodes_in(body) if isinstance(node, Slot)),
        ],
        "nodes": [
            text
            for one in constants
            if not isinstance(one.node, ValueName)
            for text in (node_text(one.node), one.text)
        ],
        "values": [
            *(str(one.node) for one in constants if isinstance(one.node, ValueName)),
            *(test.constant.text for test in tests if test.constant),
            *(one.pattern for one in learned.shapes),
            *(
                bound_text(end)
                for one in learned.shapes
                if one.kind == "range"
                for end in (one.low, one.high)
            ),
        ],
        "examples": [name for own in counts for ends in own.examples for name in ends],
        "excluded": list(learned.settings.exclude),
        "source": [
            *(name for key in origin.keys for name in key),
            *(
                name
                for own in vars(origin).values()
                if own is not origin.keys and isinstance(own, tuple)
                for name in own
            ),
            origin.truth_property,
            *learned.vocabulary.prefixes.values(),
            *(tag for one in relations for tag in (one.tag, *one.tags.values())),
            *(one.tag for one in learned.shapes),
        ],
        "remarks": [one.no_rule or "" for one in relations],
    }
    return {kind: sorted(set(filter(None, texts))) for kind, texts in found.items()}
