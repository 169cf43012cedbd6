"""The vocabulary head on the kernels. Its scores differ from the float head's by one constant in each row."""

import numpy as np
import torch
from torch import Tensor, nn

from heedful.blocks.readouts import VocabularyHead
from heedful.inference.int8.fusing import Fusion
from heedful.inference.int8.leaves import Int8Linear
from heedful.inference.int8.replaying import Replay, as_array, even_parts
from heedful.kernels.program import Program
from heedful.kernels.selection import select_best
from heedful.kernels.step import ROWS, Late

SCORES_AT_ONCE = 1_500_000  # they are read back while still in the cache
FEWEST_ROWS_AT_ONCE = 24  # or reading the weights would take longer than multiplying
LONGEST_LIST = 256  # a list is kept in order by insertion


class Int8VocabularyHead(VocabularyHead):
    def __init__(self, linear: Int8Linear) -> None:
        nn.Module.__init__(self)
        self.linear = linear
        self._replay = Replay(lambda states, _: linear(states), linear.inputs)
        self._rows_at_once = max(FEWEST_ROWS_AT_ONCE, SCORES_AT_ONCE // linear.outputs)
        self._selections: dict[bool, Program] = {}

    def forward(self, states: Tensor) -> Tensor:
        return self._replay.row_by_row(states, self._rows_at_once)

    def best(self, states: Tensor, count: int, normalise: bool) -> tuple[Tensor, Tensor]:
        count = min(count, self.linear.outputs)
        if count > LONGEST_LIST:
            return super().best(states, count, normalise)
        rows, program = as_array(states), self._selection(normalise)
        scores, ids = np.empty((len(rows), count), np.float32), np.empty((len(rows), count), np.int64)
        for part in even_parts(len(rows), self._rows_at_once):
            program.run(rows[part], {"count": count, "scores": scores[part], "ids": ids[part]})
        return torch.from_numpy(scores), torch.from_numpy(ids)

    def _selection(self, normalise: bool) -> Program:
        if normalise not in self._selections:
            product = Fusion(self._replay.tape)
            choice = select_best(
                rows=ROWS, width=self.linear.matrix.shape.columns, x=product.result, count=Late("count"),
                out=Late("scores"), out_ids=Late("ids"), normalises=normalise,
            )  # fmt: skip
            self._selections[normalise] = Program([*product.steps, choice], product.source, None)
        return self._selections[normalise]
