"""`kg-lnn learn`"""

import re
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

import kg_lnn
from kg_lnn._base.processes import can_fork, meanwhile
from kg_lnn._base.threads import thread_count
from kg_lnn._rules.listing import mean_mrr
from kg_lnn._rules.model import EFFORTS, LONGEST_PATH, RULE_SETS
from ._options import (
    Source,
    check_output,
    device_option,
    ray_option,
    review_option,
    source_arguments,
    target_option,
    threads_option,
)
from ._output import ESTIMATE_NOTE, counted, figure, mrr_text, print_line, print_table, rule_row
from ._quantities import Gigabytes, Seconds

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
    "--exclude",
    multiple=True,
    metavar="NAME",
    help="Ignore this relation or property altogether. Repeatable.",
)
@click.option("--template", metavar="FILE|chain:N", type=click.Path(), help="Learn rules of this shape.")
@click.option(
    "--rules", metavar="FILE", type=click.Path(), help="Use these rules: your own, AnyBURL's or AMIE's."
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
    "--constraints", metavar="FILE", type=click.Path(), help="Your own constraints, beside the learned ones."
)
@click.option("--no-constraints", is_flag=True, help="Learn no constraints, and take none from OWL.")
@click.option(
    "--undirected", multiple=True, metavar="RELATION", help="Its direction means nothing. Repeatable."
)
@click.option(
    "--max-length", type=click.IntRange(1, LONGEST_PATH), metavar="N", help="The most steps in a path."
)
@click.option(
    "--max-rules",
    type=click.IntRange(min=1),
    metavar="N",
    help="The most rules for a relation's facts, and paths in a ranking.",
)
@click.option(
    "--rule-set",
    type=click.Choice(RULE_SETS, case_sensitive=False),
    default="auto",
    help="A few clauses, a sum of many paths, or (the default) clauses unless the sum is clearly better.",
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
@device_option
@ray_option
def learn(
    source: Source,
    output: str,
    targets: tuple[str, ...],
    template: str | None,
    negatives: tuple[str, ...],
    resume: bool,
    constraints: str | None,
    no_constraints: bool,
    **given: Any,
) -> None:
    """Learn weighted rules and save them as a model.

    \b
    Example:
      kg-lnn learn family.tsv -o rules.json --target uncle
    """
    if constraints and no_constraints:
        raise click.UsageError("give either --constraints or --no-constraints")
    files = filter(None, (template, constraints, given["rules"], given["review"]))
    check_output(output, [*source.paths, *negatives, *files])
    if template is not None:
        from kg_lnn._api.templates import Template

        given["template"] = template if re.match(r"(?i)chain:", template) else Template.from_file(template)
    earlier = kg_lnn.load(output) if resume else None
    try:
        with meanwhile(_rehearse) if can_fork() and thread_count(given["threads"]) > 1 else nullcontext():
            model = kg_lnn.learn(
                source.graph(),
                targets=targets or None,
                negatives=source.facts(negatives, keep_false=True),
                resume=earlier,
                constraints=constraints or not no_constraints,
                **given,
            )
    except BaseException as error:
        if isinstance(finished := getattr(error, "model", None), kg_lnn.Model):
            _save_unfinished(finished, output, resume)
        if isinstance(error, kg_lnn.Interrupted):
            raise click.exceptions.Exit(_INTERRUPTED) from None
        raise
    model.save(output)
    _print_summary(model, output)


def _rehearse() -> None:
    from kg_lnn._learning.rehearsal import rehearse

    rehearse()


def _save_unfinished(model: kg_lnn.Model, output: str, is_resumed: bool) -> None:
    # An unfinished model must not replace a finished one.
    if Path(output).is_file() and not is_resumed:
        output = str(Path(output).with_suffix(".partial.json"))
    model.save(output)
    done = counted(len(model.summary()), "relation")
    click.echo(f"Stopped. {output} has rules for {done}; go on with -o {output} --resume.", err=True)


def _print_summary(model: kg_lnn.Model, output: str) -> None:
    summary = model.summary()
    ruled = sorted(
        (name for name in summary if not summary[name]["no_rule"]), key=lambda name: -summary[name]["facts"]
    )
    noun = "relation" if all(entry["kind"] == "relation" for entry in summary.values()) else "target"
    print_line(
        f"Learned rules for {len(ruled):,} of {counted(len(summary), noun)} and saved them in {output}."
    )
    short = [len(model.rules(name)) for name in ruled if summary[name]["rule_set"] == "short"]
    if short:
        print_line(
            f"Short theories decide {counted(len(short), noun)}, with {counted(sum(short), 'clause')} in all."
        )
    if model.constraints():
        print_line(
            f"Inference will obey {counted(len(model.constraints()), 'constraint')}; see `kg-lnn rules --constraints`."
        )
    for name in model._learned.undirected:
        print_line(f"{model._learned.shown[name]} is taken to be undirected, so rules walk it both ways.")
    mrr, baseline = mean_mrr(summary.values())
    if mrr is not None:
        print_line(mrr_text(mrr, baseline))
        if (measured := sum(summary[name]["held_out_mrr"] is not None for name in ruled)) < len(ruled):
            print_line(f"That is measured on {counted(measured, noun)}, and says nothing of the others.")
    for name in ruled:
        if accuracy := summary[name]["held_out_accuracy"]:
            print_line(
                f"Of {accuracy['nodes']:,} held-out nodes, the most common {model._learned.shown[name]} is right for "
                f"{accuracy['most_common']:.1%}, and with the clauses before it {accuracy['theory']:.1%} are right."
            )
    if ruled:
        best = [(summary[name], model.rules(name)) for name in ruled[:_RELATIONS_SUMMARISED]]
        print_line()
        print_table(
            [
                "facts",
                *["MRR", "no rules"] * (mrr is not None),
                "rules",
                "support",
                "confidence",
                "best rule",
            ],
            (
                [
                    f"{entry['facts']:,}",
                    *[figure(entry["held_out_mrr"]), figure(entry["baseline_mrr"])] * (mrr is not None),
                    f"{len(rules):,}",
                    *rule_row(rules[0])[2:4],
                    rules[0].text,
                ]
                for entry, rules in best
            ),
        )
        if any(rules[0].estimated for _, rules in best):
            print_line(ESTIMATE_NOTE)
        if len(ruled) > len(best):
            print_line(f"`kg-lnn rules` shows the other {counted(len(ruled) - len(best), noun)}.")
    _print_wide(model, [name for name in ruled if summary[name]["held_out_f1"]])
    if len(ruled) < len(summary):
        print_line()
    for name, entry in summary.items():
        if entry["no_rule"]:
            print_line(f"No rule for {model._learned.shown[name]}: {entry['no_rule']}.")


def _print_wide(model: kg_lnn.Model, relations: list[str]) -> None:
    if not relations:
        return
    summary = model.summary()
    print_line()
    print_line(
        f"A wide sum decides {counted(len(relations), 'relation')}, since it found held-out facts clearly better (F1):"
    )
    print_table(
        ["wide", "short", "rules", "relation"],
        (
            [
                *(f"{summary[name]['held_out_f1'][kind]:.2f}" for kind in ("wide", "short")),
                f"{len(model.rules(name)):,}",
                model._learned.shown[name],
            ]
            for name in relations
        ),
    )
    print_line("--rule-set short gives theories throughout.")
