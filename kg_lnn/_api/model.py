"""The model as callers see it. Heavy imports wait until a graph is involved."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike
from kg_lnn._base.notebook import html_table
from kg_lnn._base.threads import thread_count
from kg_lnn._base.wording import command, option
from kg_lnn._graph.names import TYPE_RELATIONS, Directory, Node, Triple, as_name, as_names
from kg_lnn._inference.results import Answer, Explanation, Fact, Finding
from kg_lnn._review.decisions import DISMISS, GivenReview, Review, check_replaceable, read_review
from kg_lnn._rules.contents import list_contents
from kg_lnn._rules.listing import (
    ListedConstraint,
    Rule,
    RuleList,
    list_constraints,
    list_rankings,
    list_rules,
    list_shapes,
    summarise,
)
from kg_lnn._rules.model import DEFAULT_MIN_CONFIDENCE, CutOffs, Learned, count_passes
from kg_lnn._rules.model_file import load_model, model_bytes, parse_model, save_model
from kg_lnn._rules.switching import unconstrained, warn_of_surprises, without_rules
from kg_lnn._rules.tree import ClassHead

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData

    from kg_lnn._inference.engine import Engine
    from kg_lnn._inference.explaining import Explainer
    from kg_lnn._inference.gauge import Gauge
    from kg_lnn._inference.stream import FactStream
    from kg_lnn._inference.workers import Workers
    from .graph import Graph

    AnyGraph: TypeAlias = Graph | HeteroData | Data

FACTS_IN_REPORT = 2000
SAMPLE_SIZE, SAMPLE_PRECISION = 200, 0.9


class Model:
    """Weighted rules for some relations, classes and properties. It applies to any graph with the same relation names.

    Get one from `kg_lnn.learn` or `kg_lnn.load`. A relation or entity may be given by its name, label,
    prefixed name or local name. One that is unknown or ambiguous raises `KgLnnError`.
    """

    def __init__(self, _learned: Learned) -> None:
        self._learned = _learned
        self._directory = Directory("relation", _learned.relations, _learned.vocabulary)
        self._last_engine: tuple[object, Engine] | None = None  # with the graph that it was made for
        self._last_explainer: Explainer | None = None

    def rules(
        self, target: str | None = None, *, ranking: bool = False, graph: AnyGraph | None = None
    ) -> list[Rule]:
        """The rules that decide the facts of one relation, or of each in turn, the most telling first.

        With `ranking`, those that rank its tails and then its heads, for `predict` and `evaluate`. With a `graph`, a
        rule that decides facts has `examples` from it.
        """
        learned, rules = self._learned, RuleList()
        for name in self._targets(target):
            own = (list_rankings if ranking else list_rules)(name, learned.relations[name], learned.shown)
            if graph is not None:
                from kg_lnn._inference.examples import with_examples

                own = with_examples(self._engine(graph), name, own)
            rules += own
        return rules

    def contents(self) -> dict[str, list[str]]:
        """Every name and value that the model holds, by kind. Its rules' `nodes` and `values` come from the data."""
        return list_contents(self._learned)

    def constraints(self) -> list[ListedConstraint]:
        """The constraints that inference obeys and the undirected relations, each with its evidence."""
        return list_constraints(self._learned)

    def shapes(self) -> list[ListedConstraint]:
        """What nearly all like nodes have in common, each with its evidence. `check` tests these too."""
        return list_shapes(self._learned)

    def summary(self) -> dict[str, dict[str, Any]]:
        """For each relation: its `facts`, its `held_out_mrr`, and under `no_rule` why it has none.

        That MRR estimates what `evaluate` gives for facts held out at random, and is None if the rules infer nothing.
        `baseline_mrr` is that of a ranking by popularity.

        `rule_set` is "short", "wide", "template" or None. If "auto" chose the wide sum, `held_out_f1` has the F1 of
        each, under "short" and "wide". `kind` is "relation", "class" or "property". A property's `held_out_accuracy`
        has the number of held-out `nodes`, and the share that the `theory` and the `most_common` value get right.
        """
        return {name: summarise(rules) for name, rules in self._learned.relations.items()}

    def predict(
        self,
        graph: AnyGraph,
        *,
        relation: str,
        head: Node | None = None,
        tail: Node | None = None,
        top: int = 10,
        explain: bool = False,
        threads: int | None = None,
    ) -> list[Answer]:
        """The best tails for `head`, or the best heads for `tail`, that the graph does not hold yet.

        With neither, the best tails for every node that is like the relation's heads, one head after another.
        With `explain`, each answer has its best rule and one path.
        """
        from kg_lnn._inference.predicting import best_answers

        start, engine = as_name(tail if head is None else head), self._engine(graph)
        if head is not None and tail is not None:
            raise KgLnnError("give either head or tail, not both")
        if top < 1:
            raise KgLnnError(f"top must be at least 1, not {top}")
        is_typing = relation in TYPE_RELATIONS
        if is_typing and start is None:
            raise KgLnnError("the relation rdf:type needs a class as its tail")
        if (
            not is_typing
            and not self._directory.find(relation)
            and engine.source.relation_directory.find(relation)
        ):
            raise KgLnnError(f"the model was not learned for relation {relation!r}")
        target = self._directory.require(start if is_typing and start else relation)
        if target in engine.classes and (head is not None or not is_typing):
            raise KgLnnError(f"{target!r} is a type: ask with the relation rdf:type and the tail {target!r}")
        facts = best_answers(
            engine,
            target,
            start,
            from_tail=tail is not None,
            top=top,
            explain=explain,
            threads=thread_count(threads),
        )
        return [
            Answer(
                one.tail if tail is None else one.head,
                one.confidence,
                one.score,
                one.rule,
                one.path,
                one.head,
                one.relation,
                one.tail,
            )
            for one in facts
        ]

    def infer(
        self,
        graph: AnyGraph,
        *,
        targets: str | Iterable[str] | None = None,
        min_probability: float | None = None,
        min_confidence: float | None = None,
        missing: Mapping[str, float] | None = None,
        explain: bool = False,
        review: GivenReview = None,
        threads: int | None = None,
        ray: str | None = None,
        constraints: bool = True,
        passes: int | str = 1,
        precision: float | None = None,
        device: str = "auto",
    ) -> FactStream:
        """Streams the new facts, by relation, then head, then falling score.

        Once it is read, the stream's `by_relation` has for each target how many were `inferred`, the `expected_true`
        among them, its rules' `exceptions`, whether it `looks_complete`, and what each constraint `withheld`. The
        stream's own `withheld` is their total.

        Args:
            min_probability: The least probability of being true, as measured on this graph. If no cut-off is given
                it is 0.6, or with `precision` both are what the sample was drawn with.
            min_confidence: The least confidence. Given alone, it selects whatever the probability.
            missing: For some targets, the share of their true facts that the graph lacks, if you know it.
            explain: Give each fact its best rule and one path.
            review: A review file. Its rejected facts are left out, its accepted ones are given whatever
                the cut-offs, and its switched-off rules are not used. A judged sample in it informs the probabilities.
            ray: The address of a Ray cluster to spread the relations over.
            constraints: If False, no fact is withheld.
            passes: How often to apply the rules, each time also to the facts inferred so far, or "all".
            precision: Give only the facts above the lowest cut-off at which the sample in `review` supports this
                share of true facts, with 95% confidence. The stream's `support` has that cut-off.
            device: Where the rules are grounded: "cpu", "cuda" or "auto", which is the CPU. With `ray`, on the workers.

        Raises:
            KgLnnError: The sample supports no such cut-off, or is not of this model, or the device is lacking.
        """
        from kg_lnn._inference.proposing import Proposer
        from kg_lnn._inference.stream import FactStream
        from kg_lnn._inference.workers import Workers
        from kg_lnn._review.precision import precise_stream

        least = CutOffs.given(min_confidence, min_probability)
        most, names, workers = count_passes(passes), self._targets(targets), thread_count(threads)
        engine, decisions = self._reviewed(graph, review)
        engine, cluster = (engine, Workers(ray, device)) if ray else (engine.on(device), None)
        # A precision holds for the facts that the sample was drawn from, so its verdicts must not change those.
        gauge = self._gauge(engine, workers, missing, decisions if precision is None else Review(), cluster)
        engine = engine if constraints else _unconstrained(engine)

        def stream(least: CutOffs, decided: Review, explain: bool) -> FactStream:
            proposer = Proposer(engine, gauge, least, workers, decided.accepted, decided.rejected)
            return FactStream(
                proposer, names, most, explain, cluster.scored(proposer, names) if cluster else None
            )

        if precision is None:
            return stream(least, decisions, explain)
        asked = CutOffs(min_confidence or 0, min_probability or 0)
        return precise_stream(engine, stream, decisions, precision, asked, explain)

    def score(
        self,
        graph: AnyGraph,
        facts: Iterable[Triple | Fact] | None = None,
        *,
        threads: int | None = None,
        device: str = "auto",
    ) -> list[Fact]:
        """Scores the facts in the order given. One that the graph holds is scored with itself hidden.

        Without `facts`, it scores the graph's own, and lists the least supported first.
        """
        from kg_lnn._inference.scoring import least_supported, score_facts
        from .graph import given_facts

        engine, workers = self._engine(graph).on(device), thread_count(threads)
        return (
            least_supported(engine, workers)
            if facts is None
            else score_facts(engine, given_facts(facts, graph, keep_false=True), workers)
        )

    def explain(
        self, graph: AnyGraph, fact: Triple | Fact, *, paths: int = 3, passes: int | str = 1
    ) -> Explanation:
        """Splits a fact's score into the bias and each rule's contribution, with up to `paths` paths for each.

        It also gives the fact's bounds and the constraints that it breaks. With `passes`, the fact is explained in the
        pass that infers it.
        """
        if not 1 <= paths <= 10_000:
            raise KgLnnError(f"paths must be between 1 and 10,000, not {paths}")
        return self._explainer(graph).explain(fact, paths, count_passes(passes))

    def bounds(self, graph: AnyGraph, fact: Triple | Fact) -> tuple[float, float]:
        """The lower and upper bound on a fact's truth: (1, 1) if it is known, (0, 1) if unknown and (0, 0) if false.

        Rules raise the lower bound to their confidence, and constraints lower the upper one.
        """
        return self._explainer(graph).bounds(fact)

    def check(
        self,
        graph: AnyGraph,
        *,
        review: GivenReview = None,
        output: PathLike | None = None,
        threads: int | None = None,
    ) -> list[Finding]:
        """What is likely to be wrong in the graph, the likeliest errors first.

        Args:
            review: A review file. What it dismisses or switches off is left out, and what it confirms comes last.
            output: A .csv or .tsv review file to write, with a row for each finding and the `review`'s decisions.
        """
        from kg_lnn._review.finding_text import write_findings
        from kg_lnn._review.findings import check

        if output is not None:
            check_replaceable(output, (".csv", ".tsv"))
        engine, decisions = self._reviewed(graph, review)
        findings = check(engine, thread_count(threads), decisions)
        if output is not None:
            write_findings(engine, findings, decisions, output)
        return [one for one in findings if one.decision != DISMISS]

    def report(
        self,
        graph: AnyGraph,
        path: PathLike,
        *,
        targets: str | Iterable[str] | None = None,
        min_probability: float | None = None,
        min_confidence: float | None = None,
        missing: Mapping[str, float] | None = None,
        top: int = FACTS_IN_REPORT,
        test: Iterable[Triple | Fact] = (),
        review: PathLike | None = None,
        threads: int | None = None,
        device: str = "auto",
    ) -> None:
        """Writes one HTML page for reviewing the rules and the facts that `infer` gives with the same arguments.

        Args:
            top: The most facts to show. Each relation gives its most probable ones in turn.
            test: True facts that the graph lacks, to measure precision and recall on.
            review: A review file whose decisions the page starts with.
        """
        from kg_lnn._review.report import write_report
        from kg_lnn._review.survey import survey
        from .graph import given_facts

        least = CutOffs.given(min_confidence, min_probability)
        if top < 1:
            raise KgLnnError(f"top must be at least 1, not {top}")
        engine, decisions = self._reviewed(graph, review)
        engine, names, workers = engine.on(device), self._targets(targets), thread_count(threads)
        gauge = self._gauge(engine, workers, missing, decisions)
        surveyed = survey(
            engine, gauge, names, least, top, list(given_facts(test, graph)), decisions, workers
        )
        write_report(path, self._learned, engine, names, least, surveyed, decisions, workers)

    def sample(
        self,
        graph: AnyGraph,
        path: PathLike,
        *,
        size: int = SAMPLE_SIZE,
        targets: str | Iterable[str] | None = None,
        min_probability: float | None = None,
        min_confidence: float | None = None,
        missing: Mapping[str, float] | None = None,
        seed: int | None = None,
        precision: float = SAMPLE_PRECISION,
        review: PathLike | None = None,
        threads: int | None = None,
        constraints: bool = True,
        passes: int | str = 1,
        device: str = "auto",
    ) -> list[Fact]:
        """Draws some of the facts of `infer` at random, for a person to judge, and returns them.

        Args:
            path: A .csv or .tsv file for a review file, or an .html file for the review page.
            seed: With the same seed, a larger sample begins with the smaller one. By default it is 0 or, like the
                cut-offs, that of a sample in `review`.
            precision: The target that the page starts with.
            review: A review file whose decisions are filled in, and whose switched-off rules are not used.
        """
        from kg_lnn._inference.proposing import Proposer
        from kg_lnn._inference.stream import FactStream
        from kg_lnn._review.report import write_report
        from kg_lnn._review.sampling import check_request, continued, draw_sample, write_sample
        from kg_lnn._review.survey import survey

        asked = (
            None
            if min_confidence is min_probability is None
            else CutOffs.given(min_confidence, min_probability)
        )
        is_page, most = check_request(path, size, seed or 0, precision), count_passes(passes)
        engine, decisions = self._reviewed(graph, review)
        engine, names, workers = engine.on(device), self._targets(targets), thread_count(threads)
        gauge = self._gauge(engine, workers, missing, Review())
        engine = engine if constraints else _unconstrained(engine)
        least = (draw := continued(engine, decisions, seed, asked)).least
        inferred = FactStream(Proposer(engine, gauge, least, workers), names, most, most > 1)
        sample = draw_sample(engine, inferred, draw, size)
        if is_page:
            surveyed = survey(engine, gauge, names, least, 0, (), decisions, workers)
            write_report(
                path, self._learned, engine, names, least, surveyed, decisions, workers, sample, precision
            )
        else:
            write_sample(engine, sample, decisions, path)
        return sample.facts

    def evaluate(
        self,
        graph: AnyGraph,
        test: Iterable[Triple | Fact],
        *,
        known: Iterable[Triple | Fact] = (),
        threads: int | None = None,
        device: str = "auto",
    ) -> dict[str, Any]:
        """Ranks each test fact's head and tail among all entities, and checks `infer` against the test facts.

        Facts of the graph, of `test` and of `known` are filtered out of each ranking. `device` is as in `infer`.
        """
        from kg_lnn._inference.evaluation import evaluate
        from .graph import given_facts

        engine = self._engine(graph).on(device)
        return evaluate(engine, given_facts(test, graph), given_facts(known, graph), thread_count(threads))

    def export(
        self,
        format: str,
        *,
        targets: str | Iterable[str] | None = None,
        form: str | None = None,
        min_confidence: float | None = None,
        rule: int | None = None,
        from_node: bool = False,
        constraints: bool = True,
        passes: int | str = 1,
    ) -> str:
        """The rules or the schema, as text that another system runs.

        Args:
            format: "cypher", "sparql", "sql", "shacl", "datalog" or "anyburl" for the rules, or "shapes" or "owl"
                for the graph's schema.
            targets: The relations to export. By default, all.
            form: For a query, "select" (the default), "construct" or "update". Cypher also has "violations", of
                the constraints and shapes. SQL has "triples" (the default), or "tables" to read one for each relation.
            min_confidence: A query leaves out the facts below this, by default 0.6. An update needs it to be given.
            rule: Only this rule of the one target, counted from 1 in the order of `rules`.
            from_node: A Cypher or SPARQL query starts from one head, which is given when it is run.
            constraints: If False, a query withholds no fact.
            passes: For Datalog, "all" lets inferred facts feed the rules.
        """
        from kg_lnn._export.dispatch import export

        if min_confidence is None and form == "update":
            raise KgLnnError(
                f"an update needs {option('min_confidence')}. A query cannot measure whether a fact is true, and on a "
                f"nearly whole graph most confident ones are not; {command('enrich')} writes only the probable ones"
            )
        least = CutOffs.given(DEFAULT_MIN_CONFIDENCE if min_confidence is None else min_confidence)
        learned = self._learned if constraints else unconstrained(self._learned)
        return export(
            learned,
            format,
            None if targets is None else self._targets(targets),
            form,
            least.confidence,
            rule,
            from_node,
            count_passes(passes),
        )

    def save(self, path: PathLike) -> None:
        """Writes the JSON model file. If that fails, an earlier file stays as it was."""
        save_model(self._learned, path)

    def __repr__(self) -> str:
        return f"<Model: {len(self._learned.relations):,} relations>"

    def __getstate__(self) -> bytes:
        """A pickle holds the model file, which later releases can open."""
        return model_bytes(self._learned)

    def __setstate__(self, state: bytes) -> None:
        Model.__init__(self, parse_model(state, "the pickled model"))

    def _repr_html_(self) -> str:
        rows = (
            [
                self._learned.shown[name],
                entry["facts"],
                entry["no_rule"] or self.rules(name)[0].text,
            ]
            for name, entry in self.summary().items()
        )
        return html_table("kg-lnn model", ["relation", "facts", "best rule"], rows)

    def _gauge(
        self,
        engine: Engine,
        threads: int,
        missing: Mapping[str, float] | None,
        review: Review,
        cluster: Workers | None = None,
    ) -> Gauge:
        from kg_lnn._inference.gauge import Gauge
        from kg_lnn._review.precision import verdicts

        if not isinstance(missing, Mapping | None):
            raise KgLnnError("missing must map targets to shares, as in {'parent': 0.1}")
        for name, share in (missing or {}).items():
            if not (isinstance(share, Real) and 0 <= float(share) < 1):
                raise KgLnnError(
                    f"the missing share of {name!r} must be at least 0 and below 1, not {share!r}"
                )
        stated = {target: share for name, share in (missing or {}).items() for target in self._meant(name)}
        return Gauge(
            engine,
            threads,
            stated,
            verdicts(engine, review),
            partial(cluster.censuses, engine) if cluster else None,
        )

    def _reviewed(self, graph: AnyGraph, review: GivenReview) -> tuple[Engine, Review]:
        from kg_lnn._grounding.mirrors import storage_of
        from kg_lnn._inference.engine import Engine

        decisions, engine = read_review(review), self._engine(graph)
        storage, accepted = storage_of(engine.graph), decisions.rules_accepted
        warn_of_surprises(self._learned, decisions.rules_off, storage, accepted)
        learned = without_rules(self._learned, decisions.rules_off, storage, accepted)
        if learned is not self._learned:
            engine = Engine(
                learned,
                engine.source,
                engine.graph if learned.undirected == self._learned.undirected else None,
            )
        return engine, decisions

    def _explainer(self, graph: AnyGraph) -> Explainer:
        from kg_lnn._inference.explaining import Explainer

        engine = self._engine(graph)
        if self._last_explainer is None or self._last_explainer.engine is not engine:
            self._last_explainer = Explainer(engine, thread_count(None))
        return self._last_explainer

    def _targets(self, targets: str | Iterable[str] | None) -> list[str]:
        if targets is None:
            return list(self._learned.relations)
        return list(dict.fromkeys(target for name in as_names(targets) for target in self._meant(name)))

    def _meant(self, name: str) -> list[str]:
        classes = self._learned.targets_of(ClassHead)
        if name in TYPE_RELATIONS and classes:
            return classes
        return [name[1:] if name[:1] == ":" and name[1:] in classes else self._directory.require(name)]

    def _engine(self, graph: AnyGraph) -> Engine:
        """Keeps the last graph's engine, so that a run of queries binds the rules once."""
        from kg_lnn._graph.concealing import concealing
        from kg_lnn._inference.engine import Engine
        from .graph import indexed

        source, last = indexed(graph), self._last_engine
        if last is None or last[0] is not source:
            last = source, Engine(self._learned, concealing(source, self._learned.settings.exclude))
            last[1].check_fit()
            self._last_engine = last
        return last[1]


def _unconstrained(engine: Engine) -> Engine:
    return type(engine)(unconstrained(engine.learned), engine.source, engine.graph)


def load(path: PathLike) -> Model:
    """Reads a model file.

    Raises:
        KgLnnError: The file is missing, damaged, or from a newer release.
    """
    return Model(load_model(path))
