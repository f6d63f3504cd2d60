"""Rules as text that another system runs. Nothing here needs numpy."""

FORMS = ("select", "construct", "update")
FORMATS = {"cypher": ("select", "update"), "sparql": FORMS, "shacl": (), "datalog": (), "anyburl": ()}
