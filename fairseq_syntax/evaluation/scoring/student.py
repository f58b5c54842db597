"""Student's t distribution with one degree of freedom or more, whole or not. It is all that we would need SciPy for."""

from functools import lru_cache

import numpy as np

ANGLES = np.linspace(0, np.pi / 2, 2001)
MOST_FREEDOM = 1000  # beyond this it is as good as normal, and the angles would be too coarse


def t_tails(t: float, freedom: float) -> float:
    """Return the chance of a value that is further from zero than `t`."""
    freedom = min(freedom, MOST_FREEDOM)
    return float(1 - np.interp(np.arctan(abs(t) / freedom**0.5), ANGLES, _shares_within(freedom)))


def t_bound(share: float, freedom: float) -> float:
    """Return the distance from zero within which this share of the values lies."""
    freedom = min(freedom, MOST_FREEDOM)
    return float(np.tan(np.interp(share, _shares_within(freedom), ANGLES)) * freedom**0.5)


@lru_cache(maxsize=1)  # an interval and its p-value ask for the same
def _shares_within(freedom: float) -> np.ndarray:
    """With t = √freedom · tan(angle), the density is a power of the angle's cosine, which is easy to add up."""
    sums = np.cumsum(np.cos((ANGLES[:-1] + ANGLES[1:]) / 2) ** (freedom - 1))
    return np.concatenate([[0], sums / sums[-1]])
