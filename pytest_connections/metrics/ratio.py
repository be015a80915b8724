"""A score that is summed over the examples before it is divided."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Ratio:
    """One example's part of a score of the whole corpus, such as `recall=Ratio(found, expected)`.

    Reports, gates and baselines use the sum of the numerators over the sum of the denominators. That is not the mean
    of each example's ratio: an example with ten items counts ten times as much as one with a single item.

    Args:
        numerator: What this example adds above the line.
        denominator: What it adds below the line. It may be 0, as when there was nothing to find.
    """

    numerator: float
    denominator: float

    def __post_init__(self) -> None:
        if not all(math.isfinite(each) and each >= 0 for each in (self.numerator, self.denominator)):
            raise ValueError(f"A Ratio takes two finite numbers that are not negative, and this is {self!r}.")
