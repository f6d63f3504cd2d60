"""`kg-lnn rules`"""

import dataclasses
import itertools
from functools import partial
from typing import Any

import click
from click.core import ParameterSource

import kg_lnn
from kg_lnn._graph.names import Directory
from kg_lnn._rules.clauses import MOST_CLAUSES
from kg_lnn._rules.listing import ListedConstraint
from ._options import json_option, model_argument, target_option
from ._output import ESTIMATE_NOTE, RULE_COLUMNS, counted, print_json, print_line, print_table, rule_row
from ._source import Source, source_arguments


@click.command()
@model_argument
@partial(source_arguments, required=False)
@target_option
@click.option(
    "--top",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Rules for each relation. Default: {MOST_CLAUSES}, or all as JSON.",
)
@click.option("--examples", is_flag=True, help="Show a few facts of SOURCE under each rule.")
@click.option("--words", is_flag=True, help="Read each rule out in plain English.")
@click.option(
    "--ranking", is_flag=True, help="Show the rules that rank answers, not those that decide facts."
)
@click.option("--constraints", is_flag=True, help="Show the constraints, with their evidence.")
@click.option("--shapes", is_flag=True, help="Show what nearly all like nodes have in common.")
@click.option("--contents", is_flag=True, help="Show every name and value that the model holds.")
@json_option
def rules(
    source: Source,
    model_path: str,
    targets: tuple[str, ...],
    top: int | None,
    examples: bool,
    words: bool,
    ranking: bool,
    constraints: bool,
    shapes: bool,
    contents: bool,
    as_json: bool,
) -> None:
    """Show a model's rules, the most telling first. What it prints can be edited and given to learn --rules.

    \b
    Examples:
      kg-lnn rules rules.json --target uncle --words
      kg-lnn rules rules.json family.tsv --examples
    """
    model = kg_lnn.load(model_path)
    if contents:
        _print_contents(model.contents(), as_json)
        return
    if constraints or shapes:
        listed_all = [*model.constraints() * constraints, *model.shapes() * shapes]
        _print_constraints(model, listed_all, targets, words or shapes, as_json)
        return
    relations, summary = model._targets(targets or None), model.summary()
    # NEO4J_URI alone is no reason to read a database.
    is_typed = click.get_current_context().get_parameter_source("paths") == ParameterSource.COMMANDLINE
    graph = source.graph(model) if source.paths and (examples or is_typed) else None
    lists = [
        (name, listed)
        for name in relations
        for listed in _lists(model.rules(name, ranking=ranking, graph=graph))
    ]
    if examples and graph is None and not model.contents()["examples"]:
        print_line("A model holds no examples. Give the graph after it, to see some of its facts.", err=True)
    if as_json:
        print_json([dataclasses.asdict(rule) for _, its_rules in lists for rule in its_rules[:top]])
        return
    estimated = False
    for i, (name, its_rules) in enumerate(lists):
        if i:
            print_line()
        entry, listed = summary[name], its_rules[: top or MOST_CLAUSES]
        title = f"{model._learned.shown[name]} ({counted(entry['facts'], 'fact')})"
        if not listed or (entry["no_rule"] and not ranking):
            print_line(f"{title} has no rule: {entry['no_rule'] or 'nothing ranks its answers'}.")
            continue
        print_line(
            f"{title}: {len(listed):,} of {counted(len(its_rules), 'rule')}{_purpose(listed[0], entry)}"
        )
        print_table(RULE_COLUMNS, (row for rule in listed for row in _rows(rule, examples, words)))
        if listed[0].formula:
            for line in ["", *listed[0].formula.splitlines()]:
                print_line(line)
        estimated |= any(rule.estimated for rule in listed)
    if estimated:
        print_line()
        print_line(ESTIMATE_NOTE)


def _print_contents(contents: dict[str, list[str]], as_json: bool) -> None:
    if as_json:
        print_json(contents)
    else:
        rows = ([kind, text] for kind, texts in contents.items() for text in texts)
        print_table(["kind", "text"], rows, text_columns=2)


def _print_constraints(
    model: kg_lnn.Model,
    constraints: list[ListedConstraint],
    targets: tuple[str, ...],
    words: bool,
    as_json: bool,
) -> None:
    wanted = set(
        map(Directory("relation or class", model._learned.shown, model._learned.vocabulary).require, targets)
    )
    listed = [one for one in constraints if not wanted or wanted.intersection(one.predicates)]
    if as_json:
        print_json(list(map(dataclasses.asdict, listed)))
    elif listed:
        rows = []
        for one in listed:
            expected = "-" if one.expected is None else f"{one.expected:,.0f}"
            rows.append([f"{one.cases:,}", f"{one.violations:,}", expected, one.source, one.text])
            rows += [["", "", "", "", f"  {one.words}"]] * words
        print_table(["cases", "violations", "by chance", "source", "constraint"], rows, text_columns=2)
    else:
        print_line("# There are none.")


def _lists(rules: list[kg_lnn.Rule]) -> list[list[kg_lnn.Rule]]:
    """Each ranking is a list of its own."""
    return [list(group) for _, group in itertools.groupby(rules, lambda rule: rule.ranks)] or [[]]


def _purpose(first: kg_lnn.Rule, entry: dict[str, Any]) -> str:
    if first.ranks:
        return f" for ranking {first.ranks}s"
    if f1 := entry["held_out_f1"]:
        return f" of a wide sum, whose held-out F1 was {f1['wide']:.2f} to a theory's {f1['short']:.2f}"
    if accuracy := entry["held_out_accuracy"]:
        return (
            f"; {accuracy['theory']:.1%} of {accuracy['nodes']:,} held-out nodes get the right value, "
            f"and {accuracy['most_common']:.1%} from the most common alone"
        )
    return " of a wide sum" if entry["rule_set"] == "wide" else ""


def _rows(rule: kg_lnn.Rule, examples: bool, words: bool) -> list[list[str]]:
    notes = [rule.words] if words and rule.words else []
    notes += [f"as for {', '.join(ends)}" for ends in rule.examples if examples]
    return [rule_row(rule), *([""] * (len(RULE_COLUMNS) - 1) + [f"  {note}"] for note in notes)]
