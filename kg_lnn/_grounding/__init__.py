"""Count the walks that satisfy rule bodies. Nothing here knows of weights."""
