"""`kg-lnn evaluate`"""

import click

import kg_lnn
from ._options import device_option, json_option, model_argument, threads_option
from ._output import figure, print_json, print_line, print_table
from ._source import Source, source_arguments

_METRICS = ("mrr", "hits@1", "hits@3", "hits@10")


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
@device_option
@json_option
def evaluate(
    model_path: str,
    source: Source,
    test: tuple[str, ...],
    known: tuple[str, ...],
    threads: int | None,
    device: str,
    as_json: bool,
) -> None:
    """Measure ranking, precision and recall on test facts.

    \b
    Example:
      kg-lnn evaluate rules.json family.tsv --test missing.tsv
    """
    graph = source.graph(model := kg_lnn.load(model_path))
    result = model.evaluate(
        graph, source.facts(test), known=source.facts(known), threads=threads, device=device
    )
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
    cutoffs = [(f"probability {result['default']['min_probability']} (the default)", result["default"])]
    cutoffs += [(f"confidence {row['min_confidence']}", row) for row in result["by_confidence"]]
    print_line("New facts of those relations alone (a true fact that is in no file counts as wrong):")
    print_table(
        ["inferred", "precision", "recall", "cut-off"],
        (
            [
                f"{row['inferred']:,}",
                figure(row["precision"]),
                figure(row["recall"]),
                cutoff,
            ]
            for cutoff, row in cutoffs
        ),
    )
