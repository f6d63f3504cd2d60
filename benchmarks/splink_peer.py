"""Runs Splink without labels on a table of nodes, with one setting for any table. It needs `pip install splink`.

python benchmarks/splink_peer.py NODES.csv

Each column is compared by the overlap of its words, in five levels. Pairs that share one of their three rarest words
are scored. It prints the pairs in each cluster for several cut-offs, as the first id, the cut-off and the second id.
"""

import re
import sys
from collections import Counter
from itertools import combinations

import pandas as pd
from splink import DuckDBAPI, Linker, SettingsCreator

CUTOFFS = (0.5, 0.9, 0.99, 0.999, 0.9999)


def comparison(column: str) -> dict[str, object]:
    left, right = f"{column}_l", f"{column}_r"
    overlap = f"len(list_intersect({left}, {right})) / sqrt(len({left}) * len({right}))"
    return {
        "output_column_name": column,
        "comparison_levels": [
            {"sql_condition": f"len({left}) = 0 OR len({right}) = 0", "is_null_level": True},
            *({"sql_condition": f"{overlap} >= {least}"} for least in (0.95, 0.75, 0.5, 0.25)),
            {"sql_condition": "ELSE"},
        ],
    }


def main(path: str) -> None:
    nodes = pd.read_csv(path, dtype=str, keep_default_na=False)
    columns = [name for name in nodes if not name.startswith(":") and name != "source"]
    table = nodes[columns].map(
        lambda text: sorted(set(re.findall(r"\w+", re.sub(r"[-.]", "", text.lower()))))
    )
    words = [{word for cell in row for word in cell} for row in table.to_numpy()]
    counts = Counter(word for own in words for word in own)
    table["rare"] = [
        sorted((w for w in own if counts[w] > 1), key=lambda w: (counts[w], w))[:3] for own in words
    ]
    table["unique_id"] = nodes[":ID"]
    tables = [own for _, own in table.groupby(nodes["source"])] if "source" in nodes else [table]
    blocking = {"blocking_rule": "l.rare = r.rare", "arrays_to_explode": ["rare"]}
    settings = SettingsCreator(
        link_type="link_only" if tables[1:] else "dedupe_only",
        comparisons=list(map(comparison, columns)),
        blocking_rules_to_generate_predictions=[blocking],
        # One match for each record.
        probability_two_random_records_match=(2 if tables[1:] else 1) / len(table),
    )
    database = DuckDBAPI()
    linker = Linker([database.register(own) for own in tables], settings)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=0)
    linker.training.estimate_parameters_using_expectation_maximisation("l.rare[1] = r.rare[1]")
    predictions = linker.inference.predict()
    for cutoff in CUTOFFS:
        clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(
            predictions, cutoff
        ).as_pandas_dataframe()
        for _, ids in clusters.groupby("cluster_id")["unique_id"]:
            sys.stdout.writelines(f"{first}\t{cutoff}\t{second}\n" for first, second in combinations(ids, 2))


if __name__ == "__main__":
    main(sys.argv[1])
