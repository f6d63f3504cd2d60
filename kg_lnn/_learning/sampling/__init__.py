"""Importance sampling of negatives: the absent pairs that known facts are fitted against.

A pair's weight is 1 / P(drawn), so weighted sums are unbiased under any proposal. A good one lowers their variance.
"""
