"""`kg-lnn export`"""

import click

import kg_lnn
from kg_lnn._base.files import replacing
from kg_lnn._export import FORMATS, FORMS
from kg_lnn._rules.model import DEFAULT_MIN_CONFIDENCE
from ._options import (
    check_output,
    model_argument,
    no_constraints_option,
    target_option,
)


@click.command()
@model_argument
@click.option(
    "--format", "language", required=True, type=click.Choice(list(FORMATS)), help="The language to write."
)
@target_option
@click.option(
    "--form",
    type=click.Choice(FORMS),
    help="What a query does. Default: select. With violations, Cypher lists what breaks the constraints. "
    "SQL reads one table of triples (the default), or with tables one for each relation.",
)
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    metavar="C",
    help=f"Leave out facts below this. Default: {DEFAULT_MIN_CONFIDENCE}, but an update needs it to be given.",
)
@click.option(
    "--rule",
    type=click.IntRange(min=1),
    metavar="N",
    help="Only the target's Nth rule, as `kg-lnn rules` lists them.",
)
@click.option(
    "--from-node",
    is_flag=True,
    help="A Cypher or SPARQL query starts from a node that is given when it is run.",
)
@no_constraints_option
@click.option(
    "--passes",
    type=click.Choice(["1", "all"], case_sensitive=False),
    default="1",
    help="Datalog: all lets inferred facts feed the rules.",
)
@click.option(
    "-o",
    "--output",
    default="-",
    metavar="FILE",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="Default: standard output.",
)
def export(
    model_path: str,
    language: str,
    targets: tuple[str, ...],
    form: str | None,
    min_confidence: float | None,
    rule: int | None,
    from_node: bool,
    no_constraints: bool,
    passes: str,
    output: str,
) -> None:
    """Write the rules as a query that runs without kg-lnn, or the graph's schema as SHACL shapes or OWL.

    \b
    Examples:
      kg-lnn export rules.json --format cypher --target uncle
      kg-lnn export rules.json --format sql
      kg-lnn export rules.json --format shapes
    """
    if output != "-":
        check_output(output, [model_path])
    text = kg_lnn.load(model_path).export(
        language,
        targets=targets or None,
        form=form,
        min_confidence=min_confidence,
        rule=rule,
        from_node=from_node,
        constraints=not no_constraints,
        passes=1 if passes == "1" else passes,
    )
    if output == "-":
        click.echo(text.encode(), nl=False)
        return
    with replacing(output) as file:
        file.write(text.encode())
