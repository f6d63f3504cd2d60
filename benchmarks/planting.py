"""Plants errors of five kinds in a graph's triples. It knows nothing of how `check` finds them."""

import random
from collections import Counter, defaultdict

from kg_lnn._graph.values import NUMBER, TEXT, Value, ValueName

TYPE = "rdf:type"
KINDS = ("moved link", "second value", "impossible number", "wrong class", "missing link")
_LEAST_FACTS = 100


class Planter:
    """Each error is at nodes of its own. It first draws a relation, property or class evenly, and then a fact of it."""

    def __init__(self, triples, seed, has_single_values):
        self.triples, self._chance, self._used = dict.fromkeys(triples), random.Random(seed), set()
        self._classes, self._members = defaultdict(frozenset), defaultdict(list)
        for node, _, name in (one for one in triples if one[1] == TYPE):
            self._classes[node] |= {name}
        for node, classes in self._classes.items():
            self._members[classes].append(node)
        links, values, ends = defaultdict(list), defaultdict(list), defaultdict(list)
        for fact in (one for one in triples if one[1] != TYPE):
            (values if isinstance(fact[2], ValueName) else links)[fact[1]].append(fact)
        for fact in (one for own in links.values() for one in own):
            for end in (0, 2):
                ends[fact[1], end, self._classes[fact[end]], self._classes[fact[2 - end]]].append(fact)
        self._links, self._values = (
            [own for own in by.values() if len(own) >= _LEAST_FACTS] for by in (links, values)
        )
        # The ends at which nearly every node has one such link, or no more than one.
        self._single = [(key[1], own) for key, own in ends.items() if _is_single(own, key[1])]
        self._required = [
            (key[1], own)
            for key, own in ends.items()
            if key[2]
            and _is_single(own, key[1])
            and len({one[key[1]] for one in own}) >= 0.98 * len(self._members[key[2]])
        ]
        if not has_single_values:
            self._single += [(0, own) for own in self._values if _is_single(own, 0)]

    def plant(self, kind):
        """Returns the wrong fact, or for a missing link its node."""
        return getattr(self, "_" + kind.replace(" ", "_"))()

    def _moved_link(self):
        fact = self._fresh(own := self._chance.choice(self._links), 0)
        del self.triples[fact]
        return self._other(fact, own, 2)

    def _second_value(self):
        end, own = self._chance.choice(self._single)
        return self._other(self._fresh(own, end), own, 2 - end)

    def _impossible_number(self):
        """Two to ten times the largest, with either sign."""
        numeric = [
            own for own in self._values if all(one[2].value.kind == NUMBER or one[2].isdigit() for one in own)
        ]
        fact = self._fresh(own := self._chance.choice(numeric), 0)
        number = round(
            max(abs(float(one[2])) for one in own) * self._chance.uniform(2, 10)
        ) * self._chance.choice((1, -1))
        del self.triples[fact]
        value = Value(NUMBER, number) if fact[2].value.kind == NUMBER else Value(TEXT, str(number))
        return self._add((*fact[:2], ValueName(value)))

    def _wrong_class(self):
        right = self._chance.choice(
            [own for own, nodes in self._members.items() if own and len(nodes) >= _LEAST_FACTS]
        )
        wrong = self._chance.choice(
            [own for own, nodes in self._members.items() if own and own != right and len(nodes) >= 5]
        )
        node = self._fresh([(node,) for node in self._members[right]], 0)[0]
        for name in right:
            del self.triples[node, TYPE, name]
        return min(self._add((node, TYPE, name)) for name in sorted(wrong))

    def _missing_link(self):
        """Its inverses and copies go with it."""
        end, own = self._chance.choice(self._required)
        fact = self._fresh(own, end)
        for one in [one for one in self.triples if {one[0], one[2]} == {fact[0], fact[2]}]:
            del self.triples[one]
        return fact[end]

    def _fresh(self, facts, end):
        fact = self._chance.choice(
            [one for one in facts if one[end] not in self._used and (len(one) == 1 or one in self.triples)]
        )
        self._used.add(fact[end])
        return fact

    def _other(self, fact, facts, end):
        """The fact with another node of the same classes, or another value, at this end."""
        like = sorted(
            {one[end] for one in facts if self._classes[one[end]] == self._classes[fact[end]]} - set(fact)
        )
        moved = [(other, *fact[1:]) if end == 0 else (*fact[:2], other) for other in like]
        return self._add(self._chance.choice([one for one in moved if one not in self.triples]))

    def _add(self, fact):
        self.triples[fact] = None
        return fact


def _is_single(facts, end):
    fans = Counter(one[end] for one in facts)
    return len(fans) >= _LEAST_FACTS and sum(count > 1 for count in fans.values()) <= 0.02 * len(fans)
