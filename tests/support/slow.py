"""Slow, obvious versions of what the product computes quickly."""

from kg_lnn._rules.tree import HEAD, TAIL, And, Atom, Edges, Not, Same, steps_of


def walks(facts, steps, start, end):
    """`steps` are (relation, walked backwards)."""
    if not steps:
        return int(start == end)
    (relation, backwards), rest = steps[0], steps[1:]
    edges = [(t, h) if backwards else (h, t) for h, r, t in set(facts) if r == relation]
    return sum(walks(facts, rest, there, end) for here, there in edges if here == start)


def damped_walks(facts, steps, start, end, whole=None, first=True):
    """Degrees are those of the `whole` graph, with any hidden facts."""
    if not steps:
        return int(start == end)
    (relation, backwards), rest, whole = steps[0], steps[1:], set(whole or facts)
    edges = [(t, h) if backwards else (h, t) for h, r, t in set(facts) if r == relation]
    onward = [there for here, there in edges if here == start]
    degree = sum((h == start) + (t == start) for h, _, t in whole)
    return sum(
        (1000 / len(onward) ** 0.5 if first else 1 / len(onward) * 100 / (100 + degree))
        * damped_walks(facts, rest, there, end, whole, first=False)
        for there in onward
    )


def groundings(facts, atoms, bound):
    """How many ways there are to bind the atoms' other variables."""
    if not atoms:
        return 1
    total = 0
    for head, relation, tail in facts:
        if relation == atoms[0].predicate:
            extended = dict(bound)
            pairs = zip(atoms[0].variables, (head, tail), strict=True)
            if all(extended.setdefault(variable, node) == node for variable, node in pairs):
                total += groundings(facts, atoms[1:], extended)
    return total


def count(facts, types, body, head, tail):
    bound = {HEAD: head, TAIL: tail}
    match body:
        case Same():
            return int(head == tail)
        case Edges(variable):
            return sum((h == bound[variable]) + (t == bound[variable]) for h, _, t in facts)
        case Atom(name, (variable,)):
            return int((bound[variable], name) in types)
        case Atom():
            return groundings(facts, [body], bound)
        case And(operands=atoms):
            return groundings(facts, atoms, bound)


def score(facts, types, pred, head, tail, from_tail=False):
    """1 − β + Σ w·x, straight from the definition."""
    total = 1 - pred.beta
    for weight, operand in zip(pred.weights, pred.operands, strict=True):
        grade = operand.operand if isinstance(operand, Not) else operand
        n = count(facts, types, grade.body, head, tail)
        if grade.damped and from_tail:
            n = 1 + damped_walks(facts, [(r, not back) for r, back in steps_of(grade.body)[::-1]], tail, head)
        elif grade.damped:
            n = 1 + damped_walks(facts, steps_of(grade.body), head, tail)
        value = 0 if n == 0 else 1 if grade.offset is None else (n - 1) / (n + grade.offset)
        total += weight * (1 - value if isinstance(operand, Not) else value)
    return total
