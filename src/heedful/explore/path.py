"""One token's way through a stack, as stages for the page: a title, the formula, and the token's real vectors."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from heedful.blocks.config import StackConfig
from heedful.blocks.probe import Site
from heedful.explore.anatomy import side_of
from heedful.explore.edits import find_pattern

if TYPE_CHECKING:
    from heedful.explore.tracing import Trace

Stage = dict[str, Any]

_INSIDE_ATTENTION = {
    "rotary": "No position vector is added: positions turn the queries and keys inside attention.",
    "relative": "No position vector is added: each head adds a learned bias for distance to its scores.",
}
_BRIDGES = {
    "pooled-add": ("e + c W_P", "The same vector is added to every target embedding."),
    "pooled-concat": ("[e ; c] W_F", "It is joined to every target embedding."),
    "pooled-prefix": ("e", "Through W_P it is one extra input, before the target, with no position."),
}


def count_layers(trace: "Trace") -> dict[str, int]:
    """For each stack, in the order of the pass."""
    inner = [site for site in trace.sites if site.kind in ("self", "cross", "mlp", "recurrence")]
    return {site.stack: site.layer + 1 for site in inner}


class Path:
    def __init__(self, trace: "Trace", stack: str, token: int) -> None:
        self.trace, self.stack, self.token = trace, stack, token
        self.network = trace.checkpoint.network.config
        self.config: StackConfig = getattr(self.network, stack)
        self.bias = " + b" if self.config.bias else ""

    def entry(self) -> Iterator[Stage]:
        config, bridge = self.config, self.network.bridge if self.stack == "decoder" else ""
        formula, use = _BRIDGES.get(bridge, ("e", ""))
        if use:
            pooled = self.trace["decoder", 0, "bridge", "states"][0]
            yield _stage("Pooled source", "c = mean of the source's states", pooled, use)
        scale = f" × {config.embedding_scale:.3g}" if config.embedding_scale != 1 else ""
        lookup = f"e = E[token]{scale}" + (" + segment" if config.segments else "")
        yield from self.stage("Embedding", lookup, 0, "input", "embeddings", f"One of {config.vocabulary:,} rows.")
        kind = "A learned vector" if config.positions == "learned" else "Sines and cosines"
        if positions := self.stage("Position", "p", 0, "input", "positions", f"{kind} for this place in the text."):
            yield from positions
            formula += " + p"
        formula = f"norm({formula})" if config.embedding_norm else formula
        note = _INSIDE_ATTENTION.get(config.positions, "")
        if self.stack == "encoder" and self.network.base:
            formula = formula.replace("e", "e + s W + b", 1)
            note = f"s is this token's final state in the pretrained base. {note}"
        yield from self.stage("Into the stack", f"x = {formula}", 0, "input", "states", note)

    def layer(self, layer: int) -> Iterator[Stage]:
        if self.network.kind == "window":
            joined = f"h = {self.config.activation}([the last {self.network.window} x, joined] W₁ + b)"
            yield from self.stage("Hidden layer", joined, 0, "mlp", "hidden", "Nothing outside the window is read.")
            yield from self.stage("Final state", f"x = {self.normed('h W₂')}", 0, "mlp", "states")
        elif self.network.kind == "recurrent":
            attends = Site(self.stack, 0, "cross", "weights") in self.trace.recording.pages
            if attends:
                yield self.attention(0, "cross")
            formula = f"h = g(previous h, x{', message' if attends else ''})"
            yield from self.stage("Recurrence", formula, 0, "recurrence", "states", "A gated recurrent unit.")
        else:
            for kind in ("self", "cross", "mlp"):
                if Site(self.stack, layer, kind, "update") in self.trace.recording.pages:
                    yield from self.sublayer(layer, kind)

    def sublayer(self, layer: int, kind: str) -> Iterator[Stage]:
        config = self.config
        yield {"section": {"self": "Self-attention", "cross": "Cross-attention", "mlp": "MLP"}[kind]}
        normed = config.norm_first and config.norm != "none"
        yield from self.stage("Input", "n = norm(x)" if normed else "n = x", layer, kind, "input")
        if kind == "mlp":
            formula = f"h = {config.activation}(n W₁{self.bias})" + (f" ⊙ (n W₃{self.bias})" if config.gated else "")
            yield from self.stage("Hidden layer", formula, layer, kind, "hidden", "No other token is read here.")
            yield from self.stage("Update", f"Δe = h W₂{self.bias}", layer, kind, "update")
        else:
            yield self.attention(layer, kind)
            yield from self.stage("Update", f"Δe = [m₀ ; m₁ ; …] W_O{self.bias}", layer, kind, "update")
        total = "x + Δe" if config.norm_first else self.normed("x + Δe")
        yield from self.stage("Residual", f"x ← {total}", layer, kind, "states")

    def attention(self, layer: int, kind: str) -> Stage:
        """All heads at once. The page asks separately for the keys and values, which all tokens share."""
        pattern = find_pattern(self.trace.patterns, self.stack, kind, layer, None)
        config, recurrent = pattern.config, self.network.kind == "recurrent"
        assert config is not None
        queries, keys, scores, weights, messages = (
            self.trace[self.stack, layer, kind, name].values
            for name in ("queries", "keys", "scores", "weights", "messages")
        )
        query = f"norm(n W_Q{self.bias})" if config.qk_norm else f"n W_Q{self.bias}"
        query = f"rotate({query})" if config.positions == "rotary" and kind == "self" else query
        bias = " + bias" if config.positions == "relative" and kind == "self" else ""
        return {
            "pattern": self.trace.patterns.index(pattern),
            "formula": f"q = {'previous h' if recurrent else query}",
            "scoring": (f"÷ √{config.head_width}" if config.scaled_scores else "not scaled") + bias,
            "queries": queries[self.token],
            "products": np.einsum("hw,khw->hk", queries[self.token], keys.repeat(config.shared_heads, 1)),
            "scores": scores[:, self.token],
            "weights": weights[:, self.token],
            "messages": messages[self.token],
        }

    def exit(self) -> Iterator[Stage]:
        trace, network, top = self.trace, self.network, self.config.layers
        normed = self.config.norm_first and self.config.norm != "none"
        yield from self.stage("Final state", "x ← norm(x)" if normed else "x", top, "output", "states")
        step = next((at for at, step in enumerate(trace.steps) if step.position == self.token), None)
        if network.kind == "classifier":
            read = {
                "mean": "the mean of all final states",
                "first": "the first token's x",
                "last": "the last token's x",
            }
            yield _stage("Readout", f"x = {read[network.readout]}", trace["encoder", top, "readout", "states"][0])
            step = 0
        elif network.decoder and side_of(self.stack) != "decoder":
            reader = "decoder" if self.stack == "encoder" else "encoder"
            yield {"remark": f"The {reader} reads these states. Choose one of its tokens to follow the way on."}
            return
        if step is None:
            yield {"remark": "No head scores this state. It matters through what other tokens read from it."}
            return
        if network.kind == "recurrent":
            yield _stage("Final state", f"x = {self.normed(f'h W{self.bias}')}", trace.recording.output[step].numpy())
        hidden = "norm(x)" if network.readout_norm else "x"
        hidden = f"{network.head_activation}({hidden} W₁ + b₁)" if network.head_activation else hidden
        hidden = hidden if network.head_scale == 1 else f"{network.head_scale:.3g} {hidden}"
        formula = f"z = {hidden} W" + (" + b" if network.head_bias or network.labels else "")
        yield {"title": "Label head" if network.labels else "Vocabulary head", "formula": formula, "step": step}

    def stage(self, title: str, formula: str, layer: int, kind: str, tensor: str, note: str = "") -> list[Stage]:
        """None, where the network has no such site or the site has no vector for this token."""
        site = Site(self.stack, layer, kind, tensor)
        if site not in self.trace.recording.pages or self.token not in (places := self.trace.positions(site)):
            return []
        return [_stage(title, formula, self.trace[site][self.token - places.start], note) | {"rows": len(places)}]

    def normed(self, formula: str) -> str:
        return formula if self.config.norm == "none" else f"norm({formula})"


def _stage(title: str, formula: str, vector: np.ndarray, note: str = "") -> Stage:
    return {"title": title, "formula": formula, "vector": vector, "note": note, "rows": 1}
