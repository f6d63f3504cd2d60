"""Lists the tuples that each part of a template generates from four facts.

python examples/toy_database.py
"""

from kg_lnn.connectors import read
from kg_lnn.templates import Template

FACTS = [("1", "A", "2"), ("1", "A", "5"), ("1", "B", "2"), ("2", "C", "5")]
TEMPLATE = Template("""
    S(X, Z) <- (?P(X, Y) and ?Q(Y, Z)) or ?O(X, Z)
    ?P in {A, B}
    ?Q in {C}
    ?O in {A, B}
""")

if __name__ == "__main__":
    for part, tuples in TEMPLATE.ground(read(FACTS)).items():
        print(f"{part:<40}", *(f"({','.join(row)})" for row in sorted(tuples)))
