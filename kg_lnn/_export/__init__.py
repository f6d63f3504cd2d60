"""Rules as text that another system runs. Nothing here needs numpy."""

FORMS = ("select", "construct", "update", "violations", "triples", "tables")
FORMATS: dict[str, tuple[str, ...]] = {"cypher": ("select", "update", "violations"), "sparql": FORMS[:3]}
FORMATS |= {"sql": ("triples", "tables")}
FORMATS |= dict.fromkeys(("shacl", "datalog", "anyburl", "shapes", "owl"), ())
