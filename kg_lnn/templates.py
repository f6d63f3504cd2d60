"""State the shape of a rule, and let learning fill it in. docs/templates.md describes the language.

    Template('uncle(X, Y) <- ?P(X, Z) and ?Q(Z, Y)')

or, built in Python:

    uncle, P, Q = Predicate("uncle"), Slot("P"), Slot("Q")
    Template(uncle("X", "Y") << (P("X", "Z") & Q("Z", "Y")))
"""

from ._api.templates import Predicate, Slot, Template

__all__ = ["Predicate", "Slot", "Template"]
