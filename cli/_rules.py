"""The command that shows a model's rules."""

import dataclasses

import click

import kg_lnn

from ._options import json_option, model_argument, target_option
from ._output import ESTIMATE_NOTE, RULE_COLUMNS, counted, print_json, print_line, print_table, rule_row

_RULES_SHOWN = 10


@click.command()
@model_argument
@target_option
@click.option(
    "--top",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Rules for each relation. Default: {_RULES_SHOWN}, or all as JSON.",
)
@click.option("--examples", is_flag=True, help="Show a few known facts under each rule.")
@json_option
def rules(model_path: str, targets: tuple[str, ...], top: int | None, examples: bool, as_json: bool) -> None:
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
        print_table(RULE_COLUMNS, (row for rule in listed for row in _rows(rule, examples)))
        if listed and listed[0].formula:
            for line in ["", *listed[0].formula.splitlines()]:
                print_line(line)
        estimated |= any(rule.estimated for rule in listed)
    if estimated:
        print_line()
        print_line(ESTIMATE_NOTE)


def _rows(rule: kg_lnn.Rule, examples: bool) -> list[list[str]]:
    below = (
        [""] * (len(RULE_COLUMNS) - 1) + [f"  as for {', '.join(ends)}"] for ends in rule.examples if examples
    )
    return [rule_row(rule), *below]
