"""`kg-lnn infer`"""

from dataclasses import asdict

import click

import kg_lnn
from kg_lnn._base.progress import hidden_if_printing
from kg_lnn._review.decisions import read_review
from ._options import (
    check_output,
    device_option,
    explain_option,
    model_argument,
    no_constraints_option,
    output_option,
    passes_option,
    precision_option,
    ray_option,
    rdf_output_options,
    review_option,
    selection_options,
    target_option,
    threads_option,
)
from ._output import print_line, support_text
from ._source import Source, source_arguments
from ._yields import total_text, yield_lines


@click.command()
@model_argument
@source_arguments
@target_option
@selection_options
@explain_option
@review_option
@precision_option
@passes_option
@no_constraints_option
@output_option
@rdf_output_options
@threads_option
@device_option
@ray_option
def infer(
    model_path: str,
    source: Source,
    targets: tuple[str, ...],
    min_probability: float | None,
    min_confidence: float | None,
    missing: dict[str, float],
    explain: bool,
    review: str | None,
    precision: float | None,
    passes: int | str,
    no_constraints: bool,
    output: str,
    output_format: str | None,
    output_graph: str | None,
    provenance: bool,
    threads: int | None,
    device: str,
    ray: str | None,
) -> None:
    """Write the new facts that are probably true.

    \b
    Example:
      kg-lnn infer rules.json family.tsv --min-probability 0.8 -o new.tsv
    """
    from kg_lnn.connectors._write import output_syntax, write

    if output != "-":
        check_output(output, [model_path, review or "", *source.paths])
    if output_syntax(output, output_format, output_graph, provenance) is not None and explain:
        raise click.UsageError("--explain adds columns to a table; for RDF, give --provenance")
    model, decisions = kg_lnn.load(model_path), read_review(review)
    graph = source.graph(model, (passes, decisions))
    facts = model.infer(
        graph,
        targets=targets or None,
        min_probability=min_probability,
        min_confidence=min_confidence,
        missing=missing,
        explain=explain or provenance,
        review=decisions,
        threads=threads,
        ray=ray,
        constraints=not no_constraints,
        passes=passes,
        precision=precision,
        device=device,
    )
    with hidden_if_printing(output == "-"):
        write(
            facts,
            output,
            format=output_format,
            prefixes=graph.prefixes,
            graph=output_graph,
            provenance=provenance,
        )
    yields = {model._learned.shown[name]: asdict(one) for name, one in facts.by_relation.items()}
    lines = [f"Inferred {total_text(yields)}.", *yield_lines(yields)]
    for line in [*([support_text(asdict(facts.support))] if facts.support else ()), *lines]:
        print_line(line, err=True)
