"""Streams a model's new facts."""

from collections import Counter
from collections.abc import Callable, Container, Generator, Iterable, Iterator

from kg_lnn._base.progress import track
from kg_lnn._graph.names import Triple
from kg_lnn._rules.model import DEFAULT_MIN_CONFIDENCE
from kg_lnn._rules.printer import constraint_text
from kg_lnn._rules.tree import head_of
from .passes import Passes
from .proposing import Proposer
from .results import Fact, Support, Yield
from .terms import Scored

_FACTS_AT_ONCE = 50_000


class FactStream(Iterator[Fact]):
    """New facts. Once all are read, `by_relation` sums them up, and `withheld` counts what the constraints kept out.

    If a precision was asked for, `support` is what the sample showed.
    """

    def __init__(
        self,
        proposer: Proposer,
        targets: list[str],
        passes: int,
        explain: bool,
        scored: Callable[[str], Iterable[Scored]] | None = None,
    ) -> None:
        """`scored` gives a target's new pairs, if they are worked out elsewhere."""
        self.withheld, self.by_relation = 0, dict[str, Yield]()
        self.support: Support | None = None
        self._proposer, self._targets = proposer, targets
        self._only: Container[Triple] | None = None
        self._facts = self._stream(Passes(proposer, targets, scored), passes, explain)

    def __next__(self) -> Fact:
        return next(self._facts)

    def _restrict(self, facts: Container[Triple], support: Support) -> None:
        self._only, self.support = facts, support

    def close(self) -> None:
        self._facts.close()

    def _stream(self, run: Passes, passes: int, explain: bool) -> Generator[Fact, None, None]:
        self._proposer.gauge.prepare(self._targets)
        given, confident, true = Counter[str](), Counter[str](), dict.fromkeys(self._targets, 0.0)
        has_classes = bool(run.engine.classes)
        for fact in self._one_pass(run, explain) if passes == 1 else run.facts(passes, explain=explain):
            if self._only is None or (fact.head, fact.relation, fact.tail) in self._only:
                target = head_of((fact.head, fact.relation, fact.tail)).name if has_classes else fact.relation
                given[target] += 1
                confident[target] += fact.confidence >= DEFAULT_MIN_CONFIDENCE
                true[target] += fact.probability or 0
                yield fact
        withheld, learned = run.withheld(), run.engine.learned
        self.withheld = sum(sum(own.values()) for own in withheld.values())
        for name in self._targets:
            known, absent, missing = self._proposer.gauge.reached(name, DEFAULT_MIN_CONFIDENCE)
            self.by_relation[name] = Yield(
                given[name],
                round(true[name], 1),
                max(0, absent // (1 + (name in learned.undirected)) - confident[name]),
                known > 0 and not given[name] and missing <= absent / 3,
                {constraint_text(one, learned.shown): n for one, n in withheld.get(name, {}).items()},
            )

    def _one_pass(self, run: Passes, explain: bool) -> Iterator[Fact]:
        with track("Inferring", len(run.targets)) as advance:
            for target in run.targets:
                for batch in run.contest.allowed(target):
                    for first in range(0, len(batch.heads), _FACTS_AT_ONCE):
                        part = batch.take(slice(first, first + _FACTS_AT_ONCE))
                        yield from run.engine.facts(
                            target,
                            *part[:3],
                            confidences=part.confidences,
                            probabilities=part.probabilities,
                            explain=explain,
                        )
                advance(1)
