"""`kg-lnn stats`"""

import click

from kg_lnn._graph.values import LONGEST_TEXT
from kg_lnn._inference.results import path_text
from ._options import json_option
from ._output import print_credentials, print_json, print_line, print_table
from ._source import Source, source_arguments

_LEFT_OUT_REASONS = {
    "duplicates": "repeats of a fact or type, which count once",
    "literals": "literals, which link no two entities, and are read as values instead",
    "filtered": "outside the graphs read, or about RDF 1.2 triple terms",
    "inferred": "facts that kg-lnn inferred, and their provenance",
    "bad": "statements that --lenient skipped",
    "changed": "relationships whose node came or went during the read",
    "long_texts": f"values that are texts of over {LONGEST_TEXT} characters",
    "lists": "values that are lists or embeddings",
    "others": "values that are empty, or no text, number, boolean or date",
}


@click.command()
@source_arguments
@json_option
def stats(source: Source, as_json: bool) -> None:
    """Count a graph's entities, relations, facts and values, and show how each file was read.

    \b
    Example:
      kg-lnn stats family.tsv
    """
    from kg_lnn._base.threads import thread_count
    from kg_lnn._learning.memory import gigabytes_to_learn
    from kg_lnn._rules.model import LONGEST_PATH, Settings

    graph = source.graph()
    gigabytes = gigabytes_to_learn(graph._indexed, Settings(LONGEST_PATH, 0, ()), thread_count(None))
    counts = {**graph.stats(), "files": graph.files(), "learning_memory_gb": round(gigabytes, 2)}
    if as_json:
        print_json(counts)
        return
    for key in ("entities", "relations", "facts"):
        print_line(f"{key}: {counts[key]:,}")
    if counts["values"]:
        print_line(f"values: {counts['values']:,}")
    if "triples" in counts:
        usual = dict.fromkeys(("literals", "duplicates", "filtered", "bad"), 0)
        parts = {"used": counts["used"], "types": counts["types"]} | usual | counts["left_out"]
        print_line(
            f"triples: {counts['triples']:,} = {' + '.join(f'{n:,} {part}' for part, n in parts.items())}"
        )
    print_credentials(counts["credentials"])
    print_line(f"memory to learn: about {gigabytes:.1f} GB")
    for file in counts["files"]:
        print_line()
        print_line(f"{file['name']} was read as {file['format']}")
        if file["columns"]:
            print_line("  " + "; ".join(f"{title}: {role}" for title, role in file["columns"]))
        for fact in file["facts"]:
            print_line(f"  {path_text((fact,), {})}")
    tables = {
        "by_relation": ["facts", "relation"],
        "by_type": ["entities", "type"],
        "by_property": ["values", "property"],
    }
    for key, columns in tables.items():
        if counts[key]:
            shown = graph._indexed.vocabulary.short_names(counts[key])
            print_line()
            print_table(
                columns,
                (
                    [f"{n:,}", shown[name]]
                    for name, n in sorted(counts[key].items(), key=lambda item: -item[1])
                ),
            )
    if left_out := counts["left_out"] | counts["values_left_out"]:
        print_line()
        print_table(["left out", "why"], ([f"{n:,}", _LEFT_OUT_REASONS[why]] for why, n in left_out.items()))
