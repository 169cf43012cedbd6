"""An encoder that grows on the lower layers of a pretrained one."""

from torch import Tensor, nn

from heedful.blocks.config import StackConfig
from heedful.blocks.context import Context
from heedful.blocks.inputs import Inputs
from heedful.blocks.leaves import Linear
from heedful.blocks.stack import Stack
from heedful.blocks.tokens import Tokens
from heedful.networks.config import NetworkConfig
from heedful.networks.encoders import Encoder


class GraftedEncoder(Encoder):
    """A token enters as its own embedding plus a projection of the state that the pretrained layers give it."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        assert config.base is not None
        self.base = Base(config.base)
        self.project = Linear(config.base.width, config.reader.width, bias=True)

    def read(self, framed: Tokens, context: Context) -> Tensor:
        x = self.project(self.base(framed, context)) + self.inputs.embed(framed.ids, context)
        return self.stack(self.inputs.add_positions(x, context.layout.positions, context), context)


class Base(nn.Module):
    """The pretrained layers."""

    def __init__(self, config: StackConfig) -> None:
        super().__init__()
        self.inputs = Inputs(config, "base")
        self.stack = Stack(config, "base", causal=False)

    def forward(self, framed: Tokens, context: Context) -> Tensor:
        return self.stack(self.inputs(framed.ids, context), context)
