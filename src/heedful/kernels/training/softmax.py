"""The cross-entropy's gradient, in the place of the logits."""

import math

import torch

from heedful.kernels.language.values import F32, Bytes, Float, Floats, Int, Longs, Variable
from heedful.kernels.language.vectors import LOG2_E, across, filled, lane_sum, maximum, power_of_two
from heedful.kernels.step import kernel
from heedful.kernels.team import Team
from heedful.kernels.training.numbers import Numbers, only, spans


@kernel
def softmax_errors(
    team: Team,
    rows: Int,
    width: Int,
    logits: Bytes,
    targets: Longs,
    smoothing: Float,
    chances: Floats,
    *,
    dtype: torch.dtype,
) -> None:
    """Overwrite logits with their softmax minus the smoothed target. The scratch holds a row in whole vectors."""
    [numbers], weights = Numbers.each(dtype, logits), team.scratch
    floor = smoothing / width.to(F32)
    for row in team.rows(rows, per_task=4):
        scores, peaks, total = numbers + row * width, Variable(filled(-math.inf)), Variable(filled(0.0))
        for start, count in spans(width):
            peaks.set(maximum(only(scores.load(start, count), count, -math.inf), peaks))
        peak = across(maximum, peaks)
        for start, count in spans(width):
            weight = only(power_of_two((scores.load(start, count) - peak) * LOG2_E), count)
            weights.store(start, weight)
            total += weight
        whole, target = lane_sum(total), targets[row]
        inverse = 1.0 / whole
        chances[row] = weights[target] * inverse
        weights[target] = weights[target] - (1.0 - smoothing) * whole
        for start, count in spans(width):
            scores.store(start, weights.load(start) * inverse - floor, count)
