"""The commands that apply a model to a graph."""

import dataclasses

import click

import kg_lnn

from .._names import node_text
from .._results import path_text
from ._options import (
    Source,
    check_output,
    json_option,
    model_argument,
    output_option,
    source_arguments,
    threads_option,
)
from ._output import figure, print_json, print_line, print_table
from ._reviewing import explain_option

_METRICS = ("mrr", "hits@1", "hits@3", "hits@10")


@click.command()
@model_argument
@source_arguments
@click.option("--relation", required=True, metavar="RELATION", help="The relation asked about.")
@click.option("--head", metavar="ENTITY", help="Rank the tails for this head.")
@click.option("--tail", metavar="ENTITY", help="Rank the heads for this tail.")
@click.option(
    "--top", type=click.IntRange(min=1), default=10, metavar="N", help="Answers to show. Default: 10."
)
@explain_option
@json_option
def predict(
    model_path: str,
    source: Source,
    relation: str,
    head: str | None,
    tail: str | None,
    top: int,
    explain: bool,
    as_json: bool,
) -> None:
    """Rank the answers to a query that the graph does not hold yet.

    \b
    Example:
      kg-lnn predict rules.json family.tsv --relation uncle --tail "Zoë Abara"
    """
    if (head is None) == (tail is None):
        raise click.UsageError("give either --head or --tail")
    model, graph = kg_lnn.load(model_path), source.graph()
    answers = model.predict(graph, relation=relation, head=head, tail=tail, top=top, explain=explain)
    if as_json:
        print_json(
            [{**dataclasses.asdict(answer), "label": graph.label(answer.entity)} for answer in answers]
        )
        return
    labels = model._engine(graph).labels
    labelled = any(graph.label(answer.entity) != node_text(answer.entity) for answer in answers)
    print_table(
        [
            "rank",
            "score",
            "confidence",
            *["label"] * labelled,
            "head" if head is None else "tail",
            *["rule", "path"] * explain,
        ],
        (
            [
                str(rank),
                f"{a.score:.2f}",
                f"{a.confidence:.2f}",
                *[graph.label(a.entity)] * labelled,
                node_text(a.entity),
                *[a.rule or "", path_text(a.path or (), labels)] * explain,
            ]
            for rank, a in enumerate(answers, 1)
        ),
        text_columns=1 + labelled + 2 * explain,
    )


@click.command()
@model_argument
@source_arguments
@click.option(
    "--facts", "facts_path", metavar="FILE", type=click.Path(allow_dash=True), help="The facts to score."
)
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Write only the first N.")
@output_option
@threads_option
def score(
    model_path: str, source: Source, facts_path: str | None, top: int | None, output: str, threads: int | None
) -> None:
    """Score given facts, or list the graph's own from the least supported.

    Each fact is scored with itself hidden.

    \b
    Examples:
      kg-lnn score rules.json family.tsv --facts missing.tsv
      kg-lnn score rules.json family.tsv --top 20
    """
    from ..connectors import write

    if output != "-":
        check_output(output, [model_path, facts_path or "", *source.paths])
    model, facts = kg_lnn.load(model_path), None if facts_path is None else source.facts([facts_path])
    write(model.score(source.graph(), facts, threads=threads)[:top], output)


@click.command()
@model_argument
@source_arguments
@click.option(
    "--test",
    required=True,
    multiple=True,
    metavar="FILE",
    type=click.Path(allow_dash=True),
    help="True facts that SOURCE lacks. Repeatable.",
)
@click.option(
    "--known",
    multiple=True,
    metavar="FILE",
    type=click.Path(),
    help="Other true facts, to filter out. Repeatable.",
)
@threads_option
@json_option
def evaluate(
    model_path: str,
    source: Source,
    test: tuple[str, ...],
    known: tuple[str, ...],
    threads: int | None,
    as_json: bool,
) -> None:
    """Measure ranking, precision and recall on test facts.

    \b
    Example:
      kg-lnn evaluate rules.json family.tsv --test missing.tsv
    """
    model, graph = kg_lnn.load(model_path), source.graph()
    result = model.evaluate(graph, source.facts(test), known=source.facts(known), threads=threads)
    if as_json:
        print_json(result)
        return
    shown = graph._indexed.vocabulary.short_names(result["by_relation"])
    rows = [(result, "(all)"), *((metrics, shown[name]) for name, metrics in result["by_relation"].items())]
    print_line("Heads and tails ranked among all entities, filtered, with ties at their mean rank:")
    print_table(
        [*_METRICS, "queries", "relation"],
        (
            [*(figure(metrics[key]) for key in _METRICS), f"{metrics['queries']:,}", name]
            for metrics, name in rows
        ),
    )
    print_line()
    print_line("Inferred facts against the test facts (a true fact that is in no file counts as wrong):")
    print_table(
        ["min confidence", "inferred", "precision", "recall"],
        (
            [
                str(row["min_confidence"]),
                f"{row['inferred']:,}",
                figure(row["precision"]),
                figure(row["recall"]),
            ]
            for row in result["by_confidence"]
        ),
        text_columns=0,
    )
