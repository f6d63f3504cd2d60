"""`kg-lnn learn`"""

import re
from collections import deque
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import kg_lnn
from kg_lnn._rules.model import EFFORTS, LONGEST_PATH, RULE_SETS
from ._options import (
    check_output,
    device_option,
    exclude_option,
    ray_option,
    review_option,
    target_option,
    threads_option,
)
from ._output import counted, print_credentials, print_line, print_table
from ._quantities import Gigabytes, Seconds
from ._source import Source, source_arguments
from ._yields import notes, total_text

_MOST_ROWS, _MOST_NAMED = 10, 3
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
@exclude_option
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
        model = kg_lnn.learn(
            graph := source.graph(),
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
    _print_summary(model, graph, output, given["threads"])


def _save_unfinished(model: kg_lnn.Model, output: str, is_resumed: bool) -> None:
    # An unfinished model must not replace a finished one.
    if Path(output).is_file() and not is_resumed:
        output = str(Path(output).with_suffix(".partial.json"))
    model.save(output)
    done = counted(len(model.summary()), "relation")
    click.echo(f"Stopped. {output} has rules for {done}; go on with -o {output} --resume.", err=True)


def _print_summary(model: kg_lnn.Model, graph: "kg_lnn.Graph", output: str, threads: int | None) -> None:
    summary, shown = model.summary(), model._learned.shown
    ruled = [name for name in summary if not summary[name]["no_rule"]]
    noun = "relation" if all(entry["kind"] == "relation" for entry in summary.values()) else "target"
    print_line(
        f"Learned rules for {len(ruled):,} of {counted(len(summary), noun)} and saved them in {output}."
    )
    print_credentials(graph._indexed.values.credentials)
    if short := [len(model.rules(name)) for name in ruled if summary[name]["rule_set"] == "short"]:
        print_line(
            f"Short theories decide {counted(len(short), noun)}, with {counted(sum(short), 'clause')} in all."
        )
    if wide := [shown[name] for name in ruled if summary[name]["held_out_f1"]]:
        print_line(
            f"A wide sum found held-out facts clearly better for {_some(wide)}; --rule-set short avoids it."
        )
    if constraints := model.constraints():
        print_line(
            f"Inference will obey {counted(len(constraints), 'constraint')}; see `kg-lnn rules --constraints`."
        )
    if undirected := [shown[name] for name in model._learned.undirected]:
        print_line(f"Taken to be undirected, so that rules walk both ways: {_some(undirected)}.")
    # Whoever set a time limit that ran out would not wait for this.
    if ruled and not model._learned.pending:
        _print_yields(model, graph, ruled, threads)
    unruled = [name for name in summary if name not in ruled]
    for name in sorted(unruled, key=lambda name: -summary[name]["facts"])[:_MOST_NAMED]:
        print_line(f"No rule for {shown[name]}: {summary[name]['no_rule']}.")
    if unruled[_MOST_NAMED:]:
        print_line(
            f"`kg-lnn rules` says why {counted(len(unruled) - _MOST_NAMED, 'other has', 'others have')} none."
        )


def _print_yields(model: kg_lnn.Model, graph: "kg_lnn.Graph", ruled: list[str], threads: int | None) -> None:
    stream, shown, summary = model.infer(graph, threads=threads), model._learned.shown, model.summary()
    deque(stream, maxlen=0)
    yields = stream.by_relation
    listed = sorted(ruled, key=lambda name: (-yields[name].inferred, -summary[name]["facts"]))[:_MOST_ROWS]
    by_name = {shown[name]: asdict(one) for name, one in yields.items()}
    print_line(f"On this graph they give {total_text(by_name)}.")
    print_line()
    print_table(
        ["facts", "new", "should be true", "best rule"],
        (
            [
                *(
                    f"{n:,.0f}"
                    for n in (summary[name]["facts"], yields[name].inferred, yields[name].expected_true)
                ),
                model.rules(name)[0].text,
            ]
            for name in listed
        ),
    )
    if len(ruled) > len(listed):
        print_line(f"`kg-lnn rules` shows the other {len(ruled) - len(listed):,}.")
    for line in notes(by_name):
        print_line(line)


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED:,} more" * (
        len(names) > _MOST_NAMED
    )
