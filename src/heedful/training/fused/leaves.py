"""Linear layers, norms, activations and dropout, each with its gradient."""

from typing import Any

import torch
from torch import Tensor

from heedful.blocks.leaves import Activation, Dropout, Linear, Norm
from heedful.kernels.language.vectors import ceil_div
from heedful.kernels.training.elementwise import activate, activate_backward, drop
from heedful.kernels.training.norms import normalise, normalise_backward
from heedful.kernels.training.numbers import ROWS_PER_TASK
from heedful.kernels.training.products import multiplies, product
from heedful.kernels.training.running import run, suits


class FusedLinear(Linear):
    def forward(self, x: Tensor) -> Tensor:
        return _Linear.apply(x, self.weight, self.bias) if x.ndim == 2 and multiplies(x) else super().forward(x)


class FusedNorm(Norm):
    def forward(self, x: Tensor) -> Tensor:
        if x.ndim != 2 or not suits(x):
            return super().forward(x)
        return _Norm.apply(x.contiguous(), self.weight, self.bias, self.centred, float(self.epsilon))


class FusedActivation(Activation):
    def forward(self, x: Tensor) -> Tensor:
        if x.ndim != 2 or not suits(x):
            return super().forward(x)
        return _Activation.apply(x.contiguous(), self.name, self.gated)


class FusedDropout(Dropout):
    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not 0 < self.rate < 1 or x.ndim != 2 or not suits(x):
            return super().forward(x)
        return _Dropout.apply(x, float(self.rate), int(torch.randint(1 << 32, ())))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight.T, bias)

    @staticmethod
    def backward(ctx: Any, of_out: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), needed = ctx.saved_tensors, ctx.needs_input_grad
        of_weight = product(of_out.T, x) if needed[1] else None
        return product(of_out, weight) if needed[0] else None, of_weight, of_out.sum(0) if needed[2] else None


class _Norm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, gain: Tensor | None, shift: Tensor | None, centred: bool, epsilon: float
    ) -> Tensor:
        rows, width = x.shape
        out, moments = torch.empty_like(x), torch.empty(rows, 2, dtype=torch.float32)
        ctx.form = {"rows": rows, "width": width, "dtype": x.dtype, "centred": centred, "weighted": gain is not None}
        ctx.save_for_backward(x, gain, moments)
        run(normalise(x=x, gain=gain, shift=shift, epsilon=epsilon, out=out, moments=moments, **ctx.form))
        return out

    @staticmethod
    def backward(ctx: Any, of_out: Tensor) -> tuple[Tensor | None, ...]:
        x, gain, moments = ctx.saved_tensors
        of_x = torch.empty_like(x)
        parts = None if gain is None else moments.new_zeros(ceil_div(len(x), ROWS_PER_TASK), 2, len(gain))
        gradients = {"of_out": of_out.contiguous(), "of_x": of_x, "of_weights": parts}
        run(normalise_backward(x=x, gain=gain, moments=moments, **gradients, **ctx.form))
        of_gain, of_shift = (None, None) if parts is None else parts.sum(0)
        return of_x, of_gain, of_shift if ctx.needs_input_grad[2] else None, None, None


class _Activation(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, name: str, gated: bool) -> Tensor:
        rows, width = len(x), x.shape[1] // (1 + gated)
        out = x.new_empty(rows, width)
        ctx.form = {"rows": rows, "width": width, "dtype": x.dtype, "name": name, "gated": gated}
        run(activate(x=x, out=out, **ctx.form))
        ctx.save_for_backward(out if name == "relu" and not gated else x)  # the next layer keeps `out` anyway
        return out

    @staticmethod
    def backward(ctx: Any, of_out: Tensor) -> tuple[Tensor, None, None]:
        [x] = ctx.saved_tensors
        of_x = torch.empty_like(x)
        run(activate_backward(x=x, of_out=of_out.contiguous(), of_x=of_x, **ctx.form))
        return of_x, None, None


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float, seed: int) -> Tensor:
        ctx.form = {"rows": x.shape[0], "width": x.shape[1], "rate": rate, "seed": seed, "dtype": x.dtype}
        return _dropped(x, ctx.form)

    @staticmethod
    def backward(ctx: Any, of_out: Tensor) -> tuple[Tensor, None, None]:
        return _dropped(of_out, ctx.form), None, None


def _dropped(x: Tensor, form: dict[str, Any]) -> Tensor:
    out = x.new_empty(x.shape)
    run(drop(x=x.contiguous(), out=out, **form))
    return out
