"""A Kalman filter for quantities that each change at a nearly steady rate, at any interval."""

from typing import NamedTuple

import numpy as np

from metatoken_node.types import Numbers


class Trend(NamedTuple):
    """The arrays share one shape, and their elements are independent of each other."""

    value: Numbers
    rate: Numbers
    """A second."""
    value_variance: Numbers
    covariance: Numbers
    rate_variance: Numbers

    @classmethod
    def first(cls, value: Numbers, error: Numbers, rate: Numbers, rate_error: Numbers) -> "Trend":
        return cls(value, rate, error**2, np.zeros_like(value), rate_error**2)

    def after(self, seconds: float | Numbers, agility: Numbers) -> "Trend":
        """`agility` is how much the rate wanders in a second."""
        value, rate, value_variance, covariance, rate_variance = self
        wander = agility**2 * seconds
        return Trend(
            value + rate * seconds,
            rate,
            value_variance + 2 * covariance * seconds + (rate_variance + wander / 3) * seconds**2,
            covariance + (rate_variance + wander / 2) * seconds,
            rate_variance + wander,
        )

    def given(self, measured: Numbers, error: Numbers) -> "Trend":
        value, rate, value_variance, covariance, rate_variance = self
        total, miss = value_variance + error**2, measured - value
        gain, rate_gain = value_variance / total, covariance / total
        return Trend(
            value + gain * miss,
            rate + rate_gain * miss,
            value_variance * (1 - gain),
            covariance * (1 - gain),
            rate_variance - rate_gain * covariance,
        )
