"""A pipeline step that publishes the triples that an RDF file seems to lack, with their provenance.

python examples/rdf_step.py data.ttl inferred.trig
"""

import sys

import kg_lnn
from kg_lnn.connectors import read, write


def main(source: str, destination: str) -> None:
    graph = read(source)
    model = kg_lnn.learn(graph)
    facts = list(model.infer(graph, min_confidence=0.3, explain=True))
    count = write(facts, destination, prefixes=graph.prefixes, graph="urn:example:inferred", provenance=True)
    print(f"Wrote {count} triples to {destination}. The most confident:")
    for fact in sorted(facts, key=lambda fact: -fact.confidence)[:5]:
        print(
            f"{fact.confidence:.2f}  {graph.label(fact.head)} → {graph.label(fact.tail)}\n      because {fact.rule}"
        )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
