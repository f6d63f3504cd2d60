"""How well a split of known and absent examples explains them, in nats. The counts may be arrays."""

from typing import Any

import numpy as np
from scipy.special import xlogy


def log_likelihood(known: Any, absent: Any) -> Any:
    """Of these examples at their own rate."""
    return xlogy(known, known) + xlogy(absent, absent) - xlogy(known + absent, known + absent)


def signed_gains(known: Any, absent: Any, all_known: Any, all_absent: Any) -> Any:
    """The rise in log-likelihood if these examples get a rate of their own. It is negated if that is the lower one."""
    others = np.maximum(0, all_known - known), np.maximum(0, all_absent - absent)
    gains = log_likelihood(known, absent) + log_likelihood(*others) - log_likelihood(all_known, all_absent)
    return gains * np.sign(known * others[1] - absent * others[0])
