"""The command that learns rules."""

import re
from pathlib import Path
from typing import Any

import click

import kg_lnn

from .._learned import EFFORTS, LONGEST_PATH
from ._options import Source, check_output, source_arguments, target_option, threads_option
from ._output import ESTIMATE_NOTE, counted, figure, print_line, print_table, rule_row
from ._quantities import Gigabytes, Seconds
from ._reviewing import ray_option, review_option

_RELATIONS_SUMMARISED = 15
_INTERRUPTED = 130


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
@target_option
@click.option(
    "--exclude", multiple=True, metavar="RELATION", help="Ignore this relation altogether. Repeatable."
)
@click.option("--template", metavar="FILE|chain:N", type=click.Path(), help="Learn rules of this shape.")
@click.option(
    "--rules", metavar="FILE", type=click.Path(), help="Weigh these rules: your own, AnyBURL's or AMIE's."
)
@click.option(
    "--negatives",
    multiple=True,
    metavar="FILE",
    type=click.Path(),
    help="Facts known to be false. Repeatable.",
)
@review_option
@click.option(
    "--max-length", type=click.IntRange(1, LONGEST_PATH), metavar="N", help="The most steps in a path."
)
@click.option(
    "--max-rules", type=click.IntRange(min=1), metavar="N", help="Keep the N paths that work best together."
)
@click.option(
    "--effort", type=click.Choice(EFFORTS, case_sensitive=False), default="normal", help="Default: normal."
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    metavar="N",
    help="The same facts and seed give the same model.",
)
@click.option(
    "--time-limit", type=Seconds(), help="Stop after this long, as in 90, 15m or 2h, and save what there is."
)
@click.option(
    "--memory-limit", type=Gigabytes(), help="Keep within this, as in 4GB or 800MB, or refuse at once."
)
@click.option(
    "--resume", is_flag=True, help="Finish the model in MODEL. Give the options that it was begun with."
)
@threads_option
@click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="auto takes a GPU if there is one.",
)
@ray_option
def learn(
    source: Source,
    output: str,
    targets: tuple[str, ...],
    template: str | None,
    negatives: tuple[str, ...],
    resume: bool,
    **given: Any,
) -> None:
    """Learn weighted rules and save them as a model.

    \b
    Example:
      kg-lnn learn family.tsv -o rules.json --target uncle
    """
    check_output(
        output, [*source.paths, *negatives, *filter(None, (template, given["rules"], given["review"]))]
    )
    if template is not None:
        from ..templates import Template

        given["template"] = template if re.match(r"(?i)chain:", template) else Template.from_file(template)
    earlier = kg_lnn.load(output) if resume else None
    try:
        model = kg_lnn.learn(
            source.graph(),
            targets=targets or None,
            negatives=source.facts(negatives),
            resume=earlier,
            **given,
        )
    except kg_lnn.Interrupted as stopped:
        # An unfinished model must not replace a finished one.
        if Path(output).is_file() and not resume:
            output = str(Path(output).with_suffix(".partial.json"))
        stopped.model.save(output)
        done = counted(len(stopped.model.summary()), "relation")
        click.echo(f"Stopped. {output} has rules for {done}; go on with -o {output} --resume.", err=True)
        raise click.exceptions.Exit(_INTERRUPTED) from None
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
        print_line(
            f"Held-out facts rank with a mean reciprocal rank (MRR) of about {mean:.2f}, a cautious figure."
        )
    if ruled:
        best = [(summary[name], model.rules(name)[0]) for name in ruled[:_RELATIONS_SUMMARISED]]
        print_line()
        print_table(
            ["facts", "MRR", "support", "confidence", "best rule"],
            (
                [f"{entry['facts']:,}", figure(entry["held_out_mrr"]), *rule_row(rule)[2:4], rule.text]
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
