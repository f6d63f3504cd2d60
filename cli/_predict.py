"""`kg-lnn predict`"""

import dataclasses

import click

import kg_lnn
from kg_lnn._graph.names import node_text
from kg_lnn._inference.results import path_text
from ._options import Source, explain_option, json_option, model_argument, source_arguments
from ._output import print_json, print_table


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
    graph = source.graph(model := kg_lnn.load(model_path))
    answers = model.predict(graph, relation=relation, head=head, tail=tail, top=top, explain=explain)
    shown = model._engine(graph).source.vocabulary.shown
    if as_json:
        print_json([{**dataclasses.asdict(answer), "label": shown(answer.entity)} for answer in answers])
        return
    labels = model._engine(graph).labels
    labelled = any(shown(answer.entity) != node_text(answer.entity) for answer in answers)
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
                *[shown(a.entity)] * labelled,
                node_text(a.entity),
                *[a.rule or "", path_text(a.path or (), labels)] * explain,
            ]
            for rank, a in enumerate(answers, 1)
        ),
        text_columns=1 + labelled + 2 * explain,
    )
