"""Rules as text that another system runs. Nothing here needs numpy."""

FORMS = ("select", "construct", "update", "violations")
FORMATS: dict[str, tuple[str, ...]] = {"cypher": ("select", "update", "violations"), "sparql": FORMS[:3]}
FORMATS |= dict.fromkeys(("shacl", "datalog", "anyburl", "shapes", "owl"), ())
