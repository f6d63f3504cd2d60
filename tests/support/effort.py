"""How many examples a property is tried on. `make test` tries a quarter of them."""

import os


def examples(in_full):
    return max(4, in_full // 4) if os.environ.get("KG_LNN_QUICK") else in_full
