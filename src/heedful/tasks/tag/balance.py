"""Balancing a tagger's precision and recall. The likeliest tags often name too few entities for the best F1."""

from dataclasses import replace

import numpy as np

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.tasks.tag.objective import TagObjective
from heedful.tasks.windows import Floats
from heedful.text.tags import entity_spans

_PENALTIES = (-1.0, -0.5, 0.0, 0.5, 1.0)
_FEWEST_ENTITIES = 200  # with fewer, the differences between those are chance


def balanced(checkpoint: Checkpoint, valid: TagObjective, scores: Floats) -> Checkpoint:
    """With the penalty on the outside tag at the top of a parabola through a few trials, which evens out their luck."""

    def penalised(penalty: float) -> Checkpoint:
        return replace(checkpoint, decoding=replace(checkpoint.decoding, outside_penalty=penalty))

    if sum(len(entity_spans(tags)) for tags in valid.gold.tags) < _FEWEST_ENTITIES:
        return penalised(0.0)
    values = [valid.judge(penalised(penalty), scores).value for penalty in _PENALTIES]
    if max(values) == values[_PENALTIES.index(0)]:
        return penalised(0.0)
    finer = np.linspace(_PENALTIES[0], _PENALTIES[-1], 21).round(1)
    return penalised(float(finer[np.polyval(np.polyfit(_PENALTIES, values, 2), finer).argmax()]))
