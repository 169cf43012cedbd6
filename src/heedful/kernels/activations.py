"""Activation functions on vectors. Each is within 3e-5 of its definition, relative to the larger of 1 and the input."""

import math
from collections.abc import Callable

from heedful.kernels.language.values import Value
from heedful.kernels.language.vectors import LOG2_E, maximum, minimum, polynomial, power_of_two


def _logistic(numerator: Value | float, x: Value, *odd_powers: float) -> Value:
    """numerator / (1 + exp(-p(x))), where p has the given coefficients for x, x³ and so on."""
    square = minimum(50.0, x * x)  # the logistic is flat long before a fitted polynomial turns round
    exponent = x * polynomial(square, [-LOG2_E * coefficient for coefficient in odd_powers])
    return numerator / (1.0 + power_of_two(minimum(60.0, exponent)))


GELU_SLOPE, GELU_CUBIC = 2 * math.sqrt(2 / math.pi), 0.044715  # of its approximation by tanh

ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "none": lambda x: x,
    "relu": lambda x: maximum(0.0, x),
    "gelu": lambda x: _logistic(x, x, 1.5950158, 0.0740113, -0.00070303),
    "gelu_tanh": lambda x: _logistic(x, x, GELU_SLOPE, GELU_CUBIC * GELU_SLOPE),
    "silu": lambda x: _logistic(x, x, 1.0),
    "sigmoid": lambda x: _logistic(1.0, x, 1.0),
    "tanh": lambda x: _logistic(2.0, x, 2.0) - 1.0,
}
