"""`kg-lnn predict`"""

import dataclasses

import click

import kg_lnn
from kg_lnn._graph.names import node_text
from kg_lnn._inference.results import path_text
from ._options import check_output, explain_option, json_option, model_argument, threads_option
from ._output import counted, print_json, print_line, print_table
from ._source import Source, source_arguments


@click.command()
@model_argument
@source_arguments
@click.option("--relation", required=True, metavar="RELATION", help="The relation asked about.")
@click.option("--head", metavar="ENTITY", help="Rank the tails for this head.")
@click.option("--tail", metavar="ENTITY", help="Rank the heads for this tail.")
@click.option(
    "--top", type=click.IntRange(min=1), default=10, metavar="N", help="Answers for each query. Default: 10."
)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="Write the answers as a .tsv or .csv table.",
)
@explain_option
@threads_option
@json_option
def predict(
    model_path: str,
    source: Source,
    relation: str,
    head: str | None,
    tail: str | None,
    top: int,
    output: str | None,
    explain: bool,
    threads: int | None,
    as_json: bool,
) -> None:
    """Rank the answers to a query that the graph does not hold yet.

    Without --head or --tail, it ranks the tails of every node that is like the relation's heads.

    \b
    Examples:
      kg-lnn predict rules.json family.tsv --relation uncle --tail "Zoë Abara"
      kg-lnn predict rules.json family.tsv --relation uncle --top 3 -o uncles.tsv
    """
    from kg_lnn.connectors._write import output_syntax, write

    if head is not None and tail is not None:
        raise click.UsageError("give either --head or --tail, not both")
    if output and as_json:
        raise click.UsageError("give either --output or --json")
    if output and output != "-":
        check_output(output, [model_path, *source.paths])
        if output_syntax(output, None, None, False):
            raise click.UsageError(
                "answers are candidates, and RDF would state them as facts; use .tsv or .csv"
            )
    graph = source.graph(model := kg_lnn.load(model_path))
    answers = model.predict(
        graph, relation=relation, head=head, tail=tail, top=top, explain=explain, threads=threads
    )
    shown = model._engine(graph).source.vocabulary.shown
    if as_json:
        print_json([{**dataclasses.asdict(answer), "label": shown(answer.entity)} for answer in answers])
        return
    labels = model._engine(graph).labels
    if output or head is tail is None:
        facts = (
            kg_lnn.Fact(a.head, a.relation, a.tail, a.confidence, a.score, a.rule, a.path) for a in answers
        )
        count = write(facts, output or "-", labels=labels)
        heads = counted(len({answer.head for answer in answers}), "head")
        print_line(
            f"Ranked {counted(count, 'candidate')} for {heads}; `infer` gives the probable facts.", err=True
        )
        return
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
