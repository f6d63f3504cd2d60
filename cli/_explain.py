"""`kg-lnn explain`"""

import dataclasses

import click

import kg_lnn
from kg_lnn._inference.results import Explanation, path_text
from ._options import json_option, model_argument, passes_option
from ._output import counted, print_json, print_line
from ._source import Source, source_arguments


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
@passes_option
@json_option
def explain(
    model_path: str,
    source: Source,
    fact: tuple[str, str, str],
    top: int,
    most_paths: int,
    passes: int | str,
    as_json: bool,
) -> None:
    """Split a fact's score into what each rule adds, with real paths.

    \b
    Example:
      kg-lnn explain rules.json family.tsv --fact "Ada Costa" aunt "Dev Costa"
    """
    model = kg_lnn.load(model_path)
    explanation = model.explain(source.graph(model), fact, paths=most_paths, passes=passes)
    if as_json:
        document = dataclasses.asdict(dataclasses.replace(explanation, _labels={}))
        print_json({key: value for key, value in document.items() if key != "_labels"})
    else:
        _print_explanation(explanation, top)


def _print_explanation(why: Explanation, top: int) -> None:
    print_line(path_text(((why.head, why.relation, why.tail),), why._labels))
    print_line(
        f"Score {why.score:.2f}, confidence {why.confidence:.2f}."
        + (
            " The graph holds it, so it was hidden."
            if why.known
            else ""
            if why.ranked
            else f" It is true with a probability of {why.probability:.2f}."
        )
    )
    if why.ranked:
        print_line(
            "No rule for facts holds, so `infer` would not give it. The rules below only rank answers."
        )
    print_line(f"Its truth is within [{why.bounds[0]:.2f}, {why.bounds[1]:.2f}]: {_verdict(why)}.")
    for objection in why.objections:
        print_line()
        print_line(f"It breaks the constraint {objection.constraint}")
        if objection.facts:
            whose = (
                "a rival that is inferred at least as surely"
                if objection.inferred
                else "what the graph holds"
            )
            print_line(f"  together with {whose}: {path_text(objection.facts, why._labels)}")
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
    rest_is = (
        "the rest, which makes the sum a log-probability" if why.ranked else "the score when no rule holds"
    )
    print_line(f"{why.bias:+7.2f}  bias: {rest_is}")
    if why.chain:
        print_line()
        print_line(
            "It rests on these inferred facts, and is no more confident than the weakest that it needs:"
        )
    for fact in why.chain:
        print_line(
            f"{fact.confidence:7.2f}  {path_text(((fact.head, fact.relation, fact.tail),), why._labels)} by {fact.rule}"
        )
        print_line(f"{'':11}{path_text(fact.path or (), why._labels)}")
    if why.unmet:
        print_line()
        print_line("Leading rules that do not hold:")
    for rule in why.unmet:
        print_line(f"{'':9}{rule}")


def _verdict(why: Explanation) -> str:
    lower, upper = why.bounds
    if why.known:
        return "a contradiction" if lower > upper else "known"
    if why.objections:
        return "withheld" if lower else "false" if not upper else "unlikely"
    return "supported" if lower else "unknown"
