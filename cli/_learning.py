"""The commands that learn rules and show them."""

import dataclasses

import click

import kg_lnn

from .._learned import LONGEST_PATH
from ._options import Source, check_output, json_option, model_argument, source_arguments, threads_option
from ._output import (
    ESTIMATE_NOTE,
    RULE_COLUMNS,
    counted,
    figure,
    print_json,
    print_line,
    print_table,
    rule_row,
)

_RULES_SHOWN = 10
_RELATIONS_SUMMARISED = 15


@click.command()
@source_arguments
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="MODEL",
    type=click.Path(dir_okay=False),
    help="The model file to write.",
)
@click.option(
    "--target", "targets", multiple=True, metavar="RELATION", help="Learn only this relation. Repeatable."
)
@click.option(
    "--exclude", multiple=True, metavar="RELATION", help="Ignore this relation altogether. Repeatable."
)
@click.option(
    "--max-length", type=click.IntRange(1, LONGEST_PATH), metavar="N", help="The most steps in a path."
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    metavar="N",
    help="The same facts and seed give the same model.",
)
@threads_option
@click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="auto takes a GPU if there is one.",
)
def learn(
    source: Source,
    output: str,
    targets: tuple[str, ...],
    exclude: tuple[str, ...],
    max_length: int | None,
    seed: int,
    threads: int | None,
    device: str,
) -> None:
    """Learn weighted rules and save them as a model.

    \b
    Example:
      kg-lnn learn family.tsv -o rules.json --target uncle
    """
    check_output(output, source.paths)
    graph = source.graph()
    model = kg_lnn.learn(
        graph,
        targets=targets or None,
        exclude=exclude,
        max_length=max_length,
        seed=seed,
        threads=threads,
        device=device,
    )
    model.save(output)
    _print_summary(model, output)


def _print_summary(model: kg_lnn.Model, output: str) -> None:
    summary = model.summary()
    ruled = sorted(
        (name for name in summary if not summary[name]["no_rule"]), key=lambda name: -summary[name]["facts"]
    )
    print_line(
        f"Learned rules for {len(ruled):,} of {counted(len(summary), 'relation')} and saved them in {output}."
    )
    judged = [
        (entry["facts"], entry["held_out_mrr"])
        for entry in summary.values()
        if entry["held_out_mrr"] is not None
    ]
    if judged:
        mean = sum(facts * mrr for facts, mrr in judged) / sum(facts for facts, _ in judged)
        print_line(f"Hidden facts are ranked with a mean reciprocal rank (MRR) of about {mean:.2f}.")
    if ruled:
        best = [(summary[name], model.rules(name)[0]) for name in ruled[:_RELATIONS_SUMMARISED]]
        print_line()
        print_table(
            ["facts", "MRR", "support", "confidence", "best rule"],
            (
                [f"{entry['facts']:,}", figure(entry["held_out_mrr"]), *rule_row(rule)[1:3], rule.text]
                for entry, rule in best
            ),
        )
        if any(rule.estimated for _, rule in best):
            print_line(ESTIMATE_NOTE)
        if len(ruled) > len(best):
            print_line(f"`kg-lnn rules` shows the other {counted(len(ruled) - len(best), 'relation')}.")
    if len(ruled) < len(summary):
        print_line()
    for name, entry in summary.items():
        if entry["no_rule"]:
            print_line(f"No rule for {model._learned.shown[name]}: {entry['no_rule']}.")


@click.command()
@model_argument
@click.option(
    "--target", "targets", multiple=True, metavar="RELATION", help="Show only this relation. Repeatable."
)
@click.option(
    "--top",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Rules for each relation. Default: {_RULES_SHOWN}, or all as JSON.",
)
@json_option
def rules(model_path: str, targets: tuple[str, ...], top: int | None, as_json: bool) -> None:
    """Show a model's rules, the most telling first.

    \b
    Example:
      kg-lnn rules rules.json --target uncle --top 5
    """
    model = kg_lnn.load(model_path)
    relations, summary = model._targets(targets or None), model.summary()
    if as_json:
        print_json([dataclasses.asdict(rule) for name in relations for rule in model.rules(name)[:top]])
        return
    estimated = False
    for i, name in enumerate(relations):
        if i:
            print_line()
        title = f"{model._learned.shown[name]} ({counted(summary[name]['facts'], 'fact')})"
        if summary[name]["no_rule"]:
            print_line(f"{title} has no rule: {summary[name]['no_rule']}.")
            continue
        its_rules = model.rules(name)
        listed = its_rules[: top or _RULES_SHOWN]
        print_line(f"{title}: {len(listed):,} of {counted(len(its_rules), 'rule')}")
        print_table(RULE_COLUMNS, map(rule_row, listed))
        estimated |= any(rule.estimated for rule in listed)
    if estimated:
        print_line()
        print_line(ESTIMATE_NOTE)
