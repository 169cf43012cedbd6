"""Activation functions with their gradients, and dropout."""

import math
from collections.abc import Callable

import torch

from heedful.kernels.activations import ACTIVATIONS, GELU_CUBIC, GELU_SLOPE
from heedful.kernels.language.values import I32, Bytes, Float, Int, Value
from heedful.kernels.language.vectors import LOG2_E, absolute, filled, lane_numbers, power_of_two, select
from heedful.kernels.step import kernel
from heedful.kernels.team import Team
from heedful.kernels.training.numbers import ROWS_PER_TASK, Numbers, spans


def _sigmoid_slope(x: Value) -> Value:
    share = ACTIVATIONS["sigmoid"](x)
    return share * (1.0 - share)


def _gated_slope(x: Value, inner: Value, inner_slope: Value | float) -> Value:
    """The slope of x times the sigmoid of `inner`."""
    return ACTIVATIONS["sigmoid"](inner) + x * _sigmoid_slope(inner) * inner_slope


def _gelu_slope(x: Value) -> Value:
    below = select(absolute(x) < 1e-6, 0.5, ACTIVATIONS["gelu"](x) / x)
    return below + x * power_of_two(x * x * (-LOG2_E / 2)) * (2 * math.pi) ** -0.5


SLOPES: dict[str, Callable[[Value], Value]] = {
    "relu": lambda x: select(x > 0.0, filled(1.0), 0.0),
    "gelu": _gelu_slope,
    "gelu_tanh": lambda x: _gated_slope(
        x, x * (1.0 + GELU_CUBIC * x * x) * GELU_SLOPE, (1.0 + 3 * GELU_CUBIC * x * x) * GELU_SLOPE
    ),
    "silu": lambda x: _gated_slope(x, x, 1.0),
    "sigmoid": _sigmoid_slope,
    "tanh": lambda x: 4.0 * _sigmoid_slope(x * 2.0),
}


@kernel
def activate(
    team: Team, rows: Int, width: Int, x: Bytes, out: Bytes, *, dtype: torch.dtype, name: str, gated: bool
) -> None:
    """`width` is the output's. A gated input is twice as wide."""
    inputs, outputs = Numbers.each(dtype, x, out)
    for row in team.rows(rows, ROWS_PER_TASK):
        source = inputs + row * width * (1 + gated)
        for start, count in spans(width):
            y = ACTIVATIONS[name](source.load(start, count))
            outputs.store(row * width + start, y * source.load(width + start, count) if gated else y, count)


@kernel
def activate_backward(
    team: Team,
    rows: Int,
    width: Int,
    x: Bytes,
    of_out: Bytes,
    of_x: Bytes,
    *,
    dtype: torch.dtype,
    name: str,
    gated: bool,
) -> None:
    inputs, of_outputs, of_inputs = Numbers.each(dtype, x, of_out, of_x)
    for row in team.rows(rows, ROWS_PER_TASK):
        source, place = (numbers + row * width * (1 + gated) for numbers in (inputs, of_inputs))
        for start, count in spans(width):
            gate, gradient = source.load(start, count), of_outputs.load(row * width + start, count)
            if gated:
                place.store(width + start, gradient * ACTIVATIONS[name](gate), count)
                gradient = gradient * source.load(width + start, count)
            place.store(start, gradient * SLOPES[name](gate), count)


def _scrambled(bits: Value) -> Value:
    """A hash of 32-bit numbers, in which every bit of the input turns about half of the output's."""
    for factor in (0x21F0AAAD, 0x735A2D97):
        bits = (bits ^ (bits >> 15 & 0x1FFFF)) * factor
    return bits ^ (bits >> 15 & 0x1FFFF)


@kernel
def drop(
    team: Team, rows: Int, width: Int, x: Bytes, rate: Float, seed: Int, out: Bytes, *, dtype: torch.dtype
) -> None:
    """An element's fate is a hash of the seed and its place, so the same call serves for the gradient."""
    inputs, outputs = Numbers.each(dtype, x, out)
    threshold, gain = (rate * float(1 << 24)).to(I32), 1.0 / (1.0 - rate)
    for row in team.rows(rows, ROWS_PER_TASK):
        key = _scrambled(_scrambled(row.to(I32)) ^ seed.to(I32))
        for start, count in spans(width):
            draws = _scrambled(lane_numbers() + (key + start.to(I32))) & 0xFFFFFF
            y = select(draws < threshold, 0.0, inputs.load(row * width + start, count) * gain)
            outputs.store(row * width + start, y, count)
