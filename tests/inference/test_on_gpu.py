"""Applying rules on a GPU gives what the CPU gives."""

import itertools
from contextlib import ExitStack, contextmanager
from unittest import mock

import family
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import theories, values
from support.effort import examples
from support.gpu import watched_gpu
from support.strategies import damped_models, fact_lists, graph_of, models, type_sets
from support.theories import facts_with_constants
from test_value_clauses import graph_of as graph_with_values

import kg_lnn
from kg_lnn._grounding.clauses import Matcher, width_for
from kg_lnn._grounding.queries import hiding, pairs_in_view
from kg_lnn._inference.scorer import Scorer
from kg_lnn._inference.weights import weights_of
from kg_lnn._rules.clauses import ends_of, match_of

pytestmark = pytest.mark.gpu
CPU_KERNELS = [
    "_grounding.clauses.count_pairs",
    "_grounding.clauses.list_pairs",
    "_inference.scorer._add_paths",
    "_inference.candidates._search",
]
# The second leaves room for 40 messages in a round, so that batches are halved.
free_memory = st.sampled_from([10**9, 10**9, 16_000])


@contextmanager
def only_on_gpu(**memory):
    with watched_gpu(**memory) as gpu, ExitStack() as stack:
        for name in CPU_KERNELS:
            stack.enter_context(mock.patch(f"kg_lnn.{name}", side_effect=AssertionError(f"{name} ran")))
        yield gpu


def check_matches(graph, texts, seed, free):
    matches = [match_of(one) for text in texts for one in theories.clause(text)]
    links = [match for match in matches if len(ends_of(match)) == 2]
    random, nodes, width = np.random.default_rng(seed), len(graph.entities), width_for(graph, tuple(matches))
    first = nodes if width > nodes else 0
    starts, partners = random.integers(nodes, size=14), random.integers(first, width, size=14)
    queries = pairs_in_view(starts, partners) if first else hiding(graph.adjacency, starts, partners, [0, 3])
    shares, most = random.choice([0.5, 1.0], len(links)), [None, 2, 200][seed % 3]

    def results(graph):
        found = [Matcher(graph, own).counts(queries, most) for own in (matches, links)]
        return [
            one.tolist() for one in (*found, np.sort(Matcher(graph, links).pairs(np.arange(nodes), shares)))
        ]

    expected = results(graph)
    with only_on_gpu(free=free):
        assert results(graph.on("cuda:0")) == expected


@settings(max_examples=examples(80))
@given(
    st.lists(theories.clause_texts(), min_size=1, max_size=4),
    facts_with_constants,
    type_sets,
    st.integers(0, 99),
    free_memory,
)
def test_matches_have_the_same_counts_and_pairs(texts, facts, types, seed, free):
    check_matches(graph_of(facts, types)._indexed, texts, seed, free)


def applied(model, graph, asked, device):
    options = {"threads": 1, "device": device}
    facts = list(model.infer(graph, min_confidence=0, explain=True, passes=2, **options))
    return facts, model.score(graph, [*asked, *facts], **options)


def all_pairs(graph):
    return [(head, "p", tail) for head, tail in itertools.product(graph.entities, repeat=2)]


@settings(max_examples=examples(40))
@given(theories.theory_models | models, facts_with_constants, type_sets)
def test_theories_and_wide_sums_give_the_same_facts_and_figures(model, facts, types):
    graph, test = graph_of(facts, types), [("a", "p", "c"), ("b", "p", "a")]
    expected = applied(model, graph, all_pairs(graph), "cpu"), model.evaluate(graph, test)
    with only_on_gpu():
        assert applied(model, graph, all_pairs(graph), "cuda") == expected[0]
        assert model.evaluate(graph, test, device="cuda") == expected[1]


@pytest.mark.parametrize("kind", values.HEADS)
@settings(max_examples=examples(25))
@given(st.data(), fact_lists, type_sets, values.value_lists)
def test_theories_on_values_give_the_same_facts(kind, data, facts, types, rows):
    model, graph = data.draw(theories.models_on_values(kind)), graph_with_values(facts, types, rows)
    if kind == "relation" or set("uv") <= set(graph._indexed.values.properties):
        expected = applied(model, graph, [], "cpu")
        with watched_gpu():
            assert applied(model, graph, [], "cuda") == expected


@settings(max_examples=examples(40))
@given(models | damped_models, fact_lists, st.booleans(), free_memory)
def test_path_sums_are_equal_to_the_last_bit_unless_they_are_damped(model, facts, from_tail, free):
    graph = graph_of(facts)._indexed
    weights = weights_of(graph, model._learned.relations["p"].outputs["tail"])
    queries = hiding(graph.adjacency, *graph.edges[:8, 1:].T, [0, 3])

    def scores(graph):
        scorer = Scorer(graph, weights, from_tail=from_tail)
        return np.column_stack([scorer.rows(queries), scorer.pairs(queries)])

    expected = scores(graph)
    with only_on_gpu(free=free):
        found = scores(graph.on("cuda:0"))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12 if weights.damped else 0)


@pytest.fixture(scope="module")
def template_model(family_graph):
    return kg_lnn.learn(family_graph, template="uncle(X,Y) <- brother(X,Z), parent(Z,Y)")


@pytest.mark.parametrize("kind", ["family_model", "wide_model", "template_model"])
def test_a_lack_of_memory_changes_nothing_until_one_query_does_not_fit(kind, request, family_graph):
    model = request.getfixturevalue(kind)
    test = [fact for fact in family.known_and_missing()[1] if fact[1] == "uncle"]

    def inferred(device):
        fresh = kg_lnn.Model(model._learned)  # A model keeps what it has measured.
        return list(fresh.infer(family_graph, targets="uncle", explain=True, threads=2, device=device))

    expected, figures = inferred("cpu"), model.evaluate(family_graph, test)
    with only_on_gpu() as roomy:
        assert inferred("cuda") == expected != []
    with only_on_gpu(largest=roomy.peak // 2) as tight:
        assert inferred("cuda") == expected
    assert tight.faults
    with only_on_gpu():
        assert model.evaluate(family_graph, test, device="cuda") == figures
    with only_on_gpu(largest=0), pytest.raises(kg_lnn.KgLnnError, match="does not fit in the GPU"):
        inferred("cuda")


@pytest.mark.parametrize(
    "command",
    [
        "infer rules.json family.tsv",
        "evaluate rules.json family.tsv --test missing.tsv",
        "enrich family.tsv --model rules.json",
    ],
)
def test_commands_take_a_device(command, cli, family_files):
    expected = cli(*command.split()).stdout
    with only_on_gpu() as gpu:
        assert cli(*command.split(), "--device", "cuda").stdout == expected
    assert gpu.operations > 100
    with mock.patch("torch.cuda.is_available", return_value=False):
        assert "finds no CUDA GPU" in cli(*command.split(), "--device", "cuda", status=1).stderr


def test_enrich_learns_on_its_device(cli, family_files, family_model):
    with watched_gpu(), mock.patch("kg_lnn.connectors._enrich.job.learn", return_value=family_model) as learn:
        cli("enrich", "family.tsv", "--target", "uncle", "--device", "cuda")
    assert learn.call_args.kwargs["device"] == "cuda"


def test_samples_and_reports_are_the_same(family_model, family_graph, tmp_path):
    def written(device):
        family_model.report(family_graph, tmp_path / "page.html", targets="uncle", device=device)
        drawn = family_model.sample(family_graph, tmp_path / f"{device}.csv", targets="uncle", device=device)
        return drawn, (tmp_path / "page.html").read_bytes()

    expected = written("cpu")
    with only_on_gpu():
        assert written("cuda") == expected


def test_an_unknown_device_is_refused(family_model, family_graph):
    with pytest.raises(kg_lnn.KgLnnError, match="'auto', 'cpu' or 'cuda', not 'tpu'"):
        family_model.infer(family_graph, device="tpu")
