"""A query's scores become its weights."""

import math

from heedful.kernels.language.control import loop
from heedful.kernels.language.values import LANES, Pointer, Value, Variable
from heedful.kernels.language.vectors import LOG2_E, across, filled, first_lanes, lane_sum, maximum, power_of_two


def exponentiate(scores: Pointer, seen: Value, length: Value, bias: Pointer | None, scale: float) -> Value:
    """Overwrite `length` scores with weights, of which the first `seen` count. Returns one over their sum.

    Dividing the message by the sum afterwards is cheaper than dividing every weight.
    """
    peaks = Variable(filled(-math.inf))
    for key in loop(0, seen, LANES):
        vector = scores.load(key)
        if bias is not None:
            vector = vector * scale + bias.load(key)
            scores.store(key, vector)
        peaks.set(maximum(first_lanes(vector, seen - key, -math.inf), peaks))
    peak, total = across(maximum, peaks), Variable(filled(0.0))
    for key in loop(0, length, LANES):
        weights = power_of_two((scores.load(key) - peak) * (LOG2_E * (scale if bias is None else 1.0)))
        weights = first_lanes(weights, seen - key)
        scores.store(key, weights)
        total += weights
    return 1.0 / lane_sum(total)
