"""Exported SQL on DuckDB and on a local Spark, against the engine."""

import json
import re
import shutil
import sys
from dataclasses import replace

import duckdb
import java
import pyarrow as pa
import pytest
from comparing import assert_same_scores
from hypothesis import given, settings
from hypothesis import strategies as st
from support import slow
from support.constraints import constrained, exportable_texts, some_types, sparse_facts
from support.effort import examples
from support.guides import follow, output_of
from support.strategies import changed, fact_lists, graph_of, model_of, models, relations, type_sets
from support.templates import template_models
from support.theories import theory_model, theory_models

import kg_lnn
from kg_lnn._rules.tree import Atom, Constraint, Edges, Grade, Is, chain_of

FORMS = ["triples", "tables"]
COLUMNS = ["head", "relation", "tail"]
HOSTILE = [
    "007", "7", "7.0", "it's", "a\\", "\\n", "\\u0041", "${env:HOME}", "$1", "a\nb", "a\rb", "a\x00b", '"`', "-- ;",
    "/* ", "%_", "{x}", "?", ":name", "NULL", "select", "Select", "é", "😀", "a\u2028b", "a\u00a0b", "' OR ''='",
]  # fmt: skip
_DENSE = ["p(X,Y) <- q(X,Y)", "p(X,Y) <- r(Y,X)", "p(X,Y) <- q(X,A), r(A,Y)"]
# Here variables must differ from others that are joined much later, or a literal starts from the clause's pairs.
_LONG = [
    "p(X,Y) <- q(X,A), r(A,B), q(B,C), r(Y,C)",
    "p(X,Y) <- q(X,A), q(B,A), r(B,Y), S(B)",
    "p(X,Y) <- q(X,A), r(A,B), r(B,Y), q(A,Y)",
    "p(X,Y) <- q(X,A), r(A,B), r(B,Y), q(B,b)",
    "p(X,Y) <- at least 2 (q(X,A), r(A,B), q(B,Y)), not (r(X,C), r(C,D), q(D,Y))",
    "p(X,Y) <- r(X,Y), q(Y,A), q(B,A), r(B,C), T(C)",
    "p(a,c) <- q(a,_), not r(c,_)",
    "p(X,Y) <- X = Y, q(X,A), r(A,Y)",
]
_CLASSES = ["T(X) <- q(X,_)", "T(X) <- r(X,A), S(A), not q(_,X)", "T(X) <- at least 2 r(_,X)"]
any_models = st.one_of(
    st.permutations(_DENSE).map(theory_model),
    theory_models,
    models,
    st.permutations(_CLASSES).map(theory_model),
)
forms, cutoffs = st.sampled_from(FORMS), st.sampled_from([0, 0.3, 0.5])


def tables_for(query, triples):
    """Each table that the query's comments ask for, with some rows twice."""
    triples = [*triples, *triples[::2]]
    listed = re.findall(r"^--   (\w+): (.*)", query, re.M)
    if not listed:
        return {"triples": as_table(triples, COLUMNS)}
    names = {table: json.loads(text) if text[0] == '"' else text for table, text in listed}
    tables = {
        table: as_table([t for t in triples if t[1] == name], COLUMNS[::2]) for table, name in names.items()
    }
    if "other_triples" in query:
        tables["other_triples"] = as_table([t for t in triples if t[1] not in names.values()], COLUMNS)
    return tables


def as_table(rows, columns):
    return pa.table(
        {name: pa.array([row[COLUMNS.index(name)] for row in rows], pa.string()) for name in columns}
    )


class DuckDb:
    def __init__(self):
        self._database = duckdb.connect(config={"threads": 1})

    def run(self, query, tables):
        with self._database.cursor() as cursor:
            for name, table in tables.items():
                cursor.register(name, table)
            return cursor.sql(query).fetchall()


class Spark:
    def __init__(self, session):
        self._session = session

    def run(self, query, tables):
        for name, table in tables.items():
            self._session.createDataFrame(table).createOrReplaceTempView(name)
        return list(map(tuple, self._session.sql(query).collect()))


DUCKDB = DuckDb()


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    sql = pytest.importorskip("pyspark.sql", reason="the tests on Spark need pyspark")
    if not shutil.which(java.JAVA):
        pytest.skip("the tests on Spark need java")
    folder = tmp_path_factory.mktemp("spark")
    options = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        # On a few rows, planning and compiling would take nearly all the time.
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        session = sql.SparkSession.builder.master("local[1]").config(map=options).getOrCreate()
    yield Spark(session)
    session.stop()


def on_spark(test):
    return pytest.mark.server(pytest.mark.xdist_group("spark")(test))


def rows_of(engine, model, triples, **options):
    query = model.export("sql", **options)
    return engine.run(query, tables_for(query, list(map(tuple, triples))))


def compare(engine, model, facts, types=(), *, form="triples", min_confidence=0.3) -> int:
    """Asserts that facts, scores and confidences are those of `infer`, and returns their number."""
    graph, triples = graph_of(facts, types), [*facts, *((node, "rdf:type", name) for node, name in types)]
    rows = rows_of(engine, model, triples, form=form, min_confidence=min_confidence)
    expected = {
        (f.head, f.relation, f.tail): f.confidence for f in model.infer(graph, min_confidence=min_confidence)
    }
    # A random theory may have X = Y and yet allow no loops, to which the engine then gives no confidence.
    for row in (row for row in rows if row[0] != row[2] or expected.get(row[:3])):
        assert row[4] == pytest.approx(expected.get(row[:3], min_confidence), abs=1e-5), row
    return assert_same_scores(rows, model, graph, min_confidence=min_confidence)


def together(**models):
    """One model with the only target of each, under these names."""
    relations = {name: next(iter(model._learned.relations.values())) for name, model in models.items()}
    return kg_lnn.Model(replace(next(iter(models.values()))._learned, relations=relations))


def renamed(model, facts, types, names):
    """With the `names` for the relations, classes and nodes."""
    new = dict(zip("pqrSTabcdef", names, strict=False))

    def change(part):
        if isinstance(part, Atom):
            return replace(part, predicate=new[part.predicate])
        if isinstance(part, Constraint):
            return replace(part, predicates=tuple(map(new.get, part.predicates)))
        return replace(part, node=new[part.node], text=new[part.node]) if isinstance(part, Is) else None

    learned = changed(model._learned, change)
    learned = replace(learned, relations={new[name]: rules for name, rules in learned.relations.items()})
    return kg_lnn.Model(learned), *(
        [tuple(map(new.get, row)) for row in own] for own in (facts, sorted(types))
    )


@pytest.mark.parametrize(
    "kind",
    [
        theory_models,
        st.lists(st.sampled_from(_LONG), min_size=1, max_size=3, unique=True).map(theory_model),
        st.permutations(_CLASSES).map(theory_model),
        models,
    ],
    ids=["theories", "long clauses", "classes", "wide sums"],
)
def test_duckdb_gives_the_engines_facts_on_random_graphs(kind):
    found = []

    @settings(max_examples=examples(80))
    @given(kind, fact_lists, type_sets, forms, cutoffs)
    def check(model, facts, types, form, least):
        found.append(compare(DUCKDB, model, facts, types, form=form, min_confidence=least))

    check()
    assert any(found)


def test_duckdb_withholds_what_the_engine_does():
    found = []

    @settings(max_examples=examples(160))
    @given(any_models, exportable_texts, sparse_facts, some_types | st.just(set()), forms)
    def check(model, texts, facts, types, form):
        found.append(compare(DUCKDB, constrained(model, texts), facts, types, form=form))

    check()
    assert any(found)


def test_targets_that_exclude_each_other_compete():
    found, dense = [], st.permutations(_DENSE).map(theory_model)
    classes = st.lists(st.sampled_from(_CLASSES), min_size=1, unique=True).map(theory_model)
    several = st.builds(together, p=dense, q=dense | theory_models, r=dense, S=classes, T=classes)
    contests = ["false <- S(X), T(X)", "false <- p(X,Y), q(X,Y)", "false <- q(X,Y), r(X,Y)"]

    @settings(max_examples=examples(40))
    @given(several, exportable_texts, sparse_facts, some_types)
    def check(model, texts, facts, types):
        found.append(compare(DUCKDB, constrained(model, [*texts, *contests]), facts, types))

    check()
    assert any(found)


def test_any_name_stays_the_text_that_it_is():
    found = []

    @settings(max_examples=examples(60))
    @given(any_models, exportable_texts, sparse_facts, some_types, st.permutations(HOSTILE), forms)
    def check(model, texts, facts, types, names, form):
        found.append(compare(DUCKDB, *renamed(constrained(model, texts), facts, types, names), form=form))

    check()
    assert any(found)


def test_columns_of_numbers_are_read_as_text_and_rows_with_an_empty_end_are_skipped():
    table = pa.table({"head": [1, 2, None], "relation": ["q"] * 3, "tail": [7, None, 7]})
    rows = DUCKDB.run(theory_model(_DENSE).export("sql", min_confidence=0), {"triples": table})
    assert [row[:3] for row in rows] == [("1", "p", "7")]


@pytest.mark.parametrize("form", FORMS)
def test_a_nodes_edges_include_unnamed_relations_but_no_excluded_one(form):
    learned = model_of({Grade(chain_of([("q", False)])): 2.0, Grade(Edges("X"), 3): 1.0})._learned
    model = kg_lnn.Model(replace(learned, settings=replace(learned.settings, exclude=("x",))))
    assert compare(DUCKDB, model, ["aqb", "asc", "dsa", "axe", "bqc"], form=form) == 2


@settings(max_examples=examples(25))
@given(fact_lists, st.lists(st.tuples(relations, st.booleans()), min_size=1, max_size=3))
def test_a_single_path_scores_what_it_adds(facts, steps):
    body = chain_of(steps)
    rows = rows_of(DUCKDB, model_of({Grade(body, None): 1.5, Grade(body, 3): 2.0}), facts, rule=1)
    walks = {(h, t): slow.walks(facts, steps, h, t) for h in "abcdef" for t in "abcdef" if h != t}
    expected = {
        (h, t): 1.5 + 2 * (n - 1) / (n + 3) for (h, t), n in walks.items() if n and (h, "p", t) not in facts
    }
    assert {(row[0], row[2]): row[3] for row in rows} == pytest.approx(expected)


def test_a_single_clause_has_its_own_confidence():
    model = theory_model(_DENSE[:2])
    rows = {tuple(rows_of(DUCKDB, model, ["aqb", "crd"], rule=number)) for number in (1, 2)}
    assert rows == {(("a", "p", "b", 0.125, 0.75),), (("d", "p", "c", 0.25, 9 / 11),)}


@pytest.mark.parametrize("name", ["family_model", "wide_model"])
@pytest.mark.parametrize("form", FORMS)
def test_a_learned_model_gives_the_engines_facts(request, family_graph, name, form):
    assert (
        compare(DUCKDB, request.getfixturevalue(name), list(family_graph), form=form, min_confidence=0.6) > 20
    )


def test_a_model_that_infers_nothing_gives_a_valid_query(caplog):
    assert rows_of(DUCKDB, theory_model(_DENSE), ["aqb"], min_confidence=1) == []
    assert "finds nothing" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [("p(X,Y) <- q(X,Y), u(X) > 1", "tests on values"), ('u(X) = "ab" <- S(X)', "the inference of a value")],
)
def test_rules_on_values_are_left_out_with_their_cause(text, cause, caplog):
    with pytest.raises(kg_lnn.KgLnnError, match=f"sql cannot express {cause}"):
        theory_model([text]).export("sql")
    model = together(p=theory_model(_DENSE), w=theory_model([text]))
    assert [row[:3] for row in rows_of(DUCKDB, model, ["aqb"], min_confidence=0)] == [("a", "p", "b")]
    assert f"{cause}, as in the rules for 'w', so that relation is left out" in caplog.text


@settings(max_examples=4)
@given(template_models())
def test_a_template_is_refused(model):
    with pytest.raises(kg_lnn.KgLnnError, match="sql cannot express a template"):
        model.export("sql")


def test_duplicates_that_form_clusters_are_refused():
    learned = theory_model(_DENSE)._learned
    model = kg_lnn.Model(replace(learned, relations={"p": replace(learned.relations["p"], matches="one")}))
    with pytest.raises(kg_lnn.KgLnnError, match="clusters of duplicates"):
        model.export("sql")


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--from-node"], "only a Cypher or SPARQL query"), (["--form", "select"], "only triples and tables")],
)
def test_the_options_of_other_languages_are_refused(cli, family_files, options, message):
    assert message in cli("export", "rules.json", "--format", "sql", *options, status=1).output


def test_the_export_loads_neither_numpy_nor_duckdb(family_files):
    code = "import sys, kg_lnn; kg_lnn.load('rules.json').export('sql'); print({'numpy', 'duckdb'} & {*sys.modules})"
    assert output_of(sys.executable, "-c", code) == "set()\n"


@pytest.mark.slow
def test_the_guide_runs(family_files):
    assert "uncle" in follow("sql.md", text=bool)


_FACTS = re.findall(r"(\w)(\w)(\w)", "aqb aqc bqc cqd dqe eqa fqb bra brd crb cre drf erc frd arf apd")
_TYPES = {("a", "S"), ("b", "S"), ("c", "S"), ("e", "S"), ("d", "T")}
_WIDE = {
    Grade(chain_of([])): 0.3,
    Grade(chain_of([("q", False)])): 1.1,
    Grade(chain_of([("q", False), ("r", True), ("q", False)])): 2.3,
    Grade(chain_of([("q", False), ("r", True), ("q", False)]), 3): 0.7,
    Grade(chain_of([("r", False), ("r", False)])): -0.9,
    Grade(Atom("q", ("_", "Y")), 3): 0.4,
    Grade(Atom("S", ("X",))): -0.2,
    Grade(Edges("X"), 60): 1.7,
}


@on_spark
def test_spark_runs_a_learned_model_with_constraints(spark, family_graph, family_model):
    assert family_model._learned.constraints
    assert compare(spark, family_model, list(family_graph), min_confidence=0.6) > 20


@on_spark
def test_spark_runs_a_wide_sum(spark):
    model = constrained(model_of(_WIDE, self_loops=True), ["undirected q(X,Y)"])
    assert compare(spark, *renamed(model, _FACTS, _TYPES, HOSTILE[3:]), form="tables") > 10


@on_spark
@pytest.mark.parametrize(
    ("texts", "form"),
    [
        (["false <- at least 2 (p(X,A), S(A))", "false <- p(X,Y), p(Y,X)", "false <- S(X), T(X)"], "triples"),
        (["undirected p(X,Y)", "false <- p(X,_), not S(X), not T(X)", "false <- p(X,Y), q(X,Y)"], "tables"),
    ],
)
def test_spark_runs_every_kind_of_clause_and_constraint(spark, texts, form):
    clauses = theory_model([_DENSE[2], _LONG[0], _LONG[4]])
    classes = theory_model(_CLASSES[1:]), theory_model(_CLASSES[:1])
    model = together(p=clauses, q=theory_model([_DENSE[1], *_LONG[6:]]), S=classes[0], T=classes[1])
    assert compare(spark, *renamed(constrained(model, texts), _FACTS, _TYPES, HOSTILE), form=form) > 3


@on_spark
def test_every_hostile_name_means_itself_to_spark(spark):
    model = model_of({Grade(chain_of([(name, False)])): 1.0 + i for i, name in enumerate(HOSTILE)})
    assert compare(spark, model, [("007", name, f"{name}.") for name in HOSTILE]) == len(HOSTILE)
