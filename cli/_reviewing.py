"""The commands that show a person why facts were inferred."""

import dataclasses

import click

import kg_lnn

from .._model import FACTS_IN_REPORT
from .._results import Explanation, path_text
from ._options import (
    Source,
    check_output,
    json_option,
    min_confidence_option,
    model_argument,
    source_arguments,
    target_option,
    threads_option,
)
from ._output import counted, print_json, print_line

review_option = click.option(
    "--review",
    metavar="FILE",
    type=click.Path(),
    help="Decisions on facts and rules, as the report saves them.",
)
explain_option = click.option("--explain", is_flag=True, help="Add the best rule and one path to each row.")
ray_option = click.option("--ray", metavar="ADDRESS", help="Spread the relations over this Ray cluster.")


@click.command()
@model_argument
@source_arguments
@click.option(
    "--fact", nargs=3, required=True, metavar="HEAD RELATION TAIL", help="The fact, inferred or not."
)
@click.option(
    "--top",
    type=click.IntRange(min=1),
    default=5,
    metavar="N",
    help="Rules to print for it, and against. Default: 5.",
)
@click.option(
    "--paths",
    "most_paths",
    type=click.IntRange(1, 10_000),
    default=3,
    metavar="N",
    help="Paths for each rule. Default: 3.",
)
@json_option
def explain(
    model_path: str, source: Source, fact: tuple[str, str, str], top: int, most_paths: int, as_json: bool
) -> None:
    """Split a fact's score into what each rule adds, with real paths.

    \b
    Example:
      kg-lnn explain rules.json family.tsv --fact "Ada Costa" aunt "Dev Costa"
    """
    explanation = kg_lnn.load(model_path).explain(source.graph(), fact, paths=most_paths)
    if as_json:
        document = dataclasses.asdict(dataclasses.replace(explanation, _labels={}))
        print_json({key: value for key, value in document.items() if key != "_labels"})
    else:
        _print_explanation(explanation, top)


def _print_explanation(why: Explanation, top: int) -> None:
    print_line(path_text(((why.head, why.relation, why.tail),), why._labels))
    print_line(
        f"Score {why.score:.2f}, confidence {why.confidence:.2f}."
        + " The graph holds it, so it was hidden." * why.known
    )
    supporting = [one for one in why.rules if one.contribution > 0]
    for title, rules in (("For it:", supporting), ("Against it:", why.rules[len(supporting) :][::-1])):
        if rules:
            print_line()
            print_line(title)
        for one in rules[:top]:
            print_line(
                f"{one.contribution:+7.2f}  {one.rule}"
                + (f"  (holds {one.count:,} times)" if one.count > 1 else "")
            )
            for path in filter(None, one.paths):
                print_line(f"{'':11}{path_text(path, why._labels)}")
        if rest := rules[top:]:
            print_line(f"{sum(one.contribution for one in rest):+7.2f}  {counted(len(rest), 'other rule')}")
    print_line()
    print_line(f"{why.bias:+7.2f}  bias: the score when no rule holds")
    if why.unmet:
        print_line()
        print_line("Leading rules that do not hold:")
    for rule in why.unmet:
        print_line(f"{'':9}{rule}")


@click.command()
@model_argument
@source_arguments
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE.html",
    type=click.Path(dir_okay=False),
    help="The page to write.",
)
@target_option
@min_confidence_option
@click.option(
    "--top",
    type=click.IntRange(min=1),
    default=FACTS_IN_REPORT,
    metavar="N",
    help=f"The most facts to show. Default: {FACTS_IN_REPORT}.",
)
@click.option(
    "--test",
    multiple=True,
    metavar="FILE",
    type=click.Path(),
    help="True facts that SOURCE lacks, for precision. Repeatable.",
)
@review_option
@threads_option
def report(
    model_path: str,
    source: Source,
    output: str,
    targets: tuple[str, ...],
    min_confidence: float,
    top: int,
    test: tuple[str, ...],
    review: str | None,
    threads: int | None,
) -> None:
    """Write a page for reviewing rules and inferred facts.

    \b
    Example:
      kg-lnn report rules.json family.tsv -o review.html
    """
    check_output(output, [model_path, *source.paths, *test, review or ""])
    kg_lnn.load(model_path).report(
        source.graph(),
        output,
        targets=targets or None,
        min_confidence=min_confidence,
        top=top,
        test=source.facts(test),
        review=review,
        threads=threads,
    )
    click.echo(f"Open {output} in a browser. Give the decisions that it saves to --review.", err=True)
