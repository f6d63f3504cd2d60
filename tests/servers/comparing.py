"""Holds an exported query's answers against the engine's."""

TOLERANCE = 1e-5


def assert_same_scores(rows, model, graph, *, heads=None, min_confidence=0.5, targets=None) -> int:
    """`rows` are (head, relation, tail, score). A fact at the cut-off may go either way. Returns their number."""
    found = {tuple(row[:3]): row[3] for row in rows}
    assert len(found) == len(rows), "a fact came twice"
    facts = model.infer(graph, targets=targets, min_confidence=min_confidence)
    expected = {(f.head, f.relation, f.tail): f.score for f in facts if heads is None or f.head in heads}
    for fact in found.keys() | expected.keys():
        if fact in found and fact in expected:
            assert abs(found[fact] - expected[fact]) <= TOLERANCE, fact
        else:
            rules = model._learned.relations[fact[2] if fact[1] == "rdf:type" else fact[1]]
            score = found.get(fact, expected.get(fact))
            assert abs(score - rules.confidence.cutoff(min_confidence)) <= TOLERANCE, (fact, fact in found)
    return len(found)
