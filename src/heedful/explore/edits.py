"""Changes to a network's attention, made through the probe as it runs. The weights are never touched."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TypeGuard

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from heedful.blocks.probe import Probe, Site
from heedful.errors import HeedfulError
from heedful.explore.anatomy import Head, Pattern

Change = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class SwitchOff:
    """Zero a head's messages. `stack` may be left out where only one has that kind of attention."""

    layer: int
    head: int
    stack: str | None = None
    kind: str = "self"


@dataclass(frozen=True, eq=False)
class Replace:
    """Give a head other messages: `[head width]` for every token, or `[tokens, head width]` for the first tokens."""

    layer: int
    head: int
    messages: ArrayLike
    stack: str | None = None
    kind: str = "self"


@dataclass(frozen=True)
class Block:
    """Let no head read this position. `side` is "encoder" or "decoder"; by default, the one that has the input."""

    position: int
    side: str | None = None


Edit = SwitchOff | Replace | Block


class Editor(Probe):
    """Applies edits and records nothing. One serves one pass, or the steps of one generation."""

    def __call__(self, site: Site, tensor: Tensor) -> Tensor:
        return self.edits[site](tensor) if site in self.edits else tensor


def changes(edits: Sequence[Edit], patterns: Sequence[Pattern]) -> dict[Site, Change]:
    """The edits as a probe takes them."""
    made: dict[Site, list[Change]] = {}
    blocked: dict[str, list[int]] = {}
    for edit in edits:
        if isinstance(edit, Block):
            blocked.setdefault(edit.side or input_side(patterns), []).append(edit.position)
        elif isinstance(edit, SwitchOff | Replace):
            pattern = find_pattern(patterns, edit.stack, edit.kind, edit.layer, edit.head)
            site = Site(pattern.stack, edit.layer, pattern.kind, "messages")
            made.setdefault(site, []).append(_replacing(edit, pattern))
        else:
            raise HeedfulError(f"An edit is a SwitchOff, a Replace or a Block, not {edit!r:.60}.")
    for side, positions in blocked.items():
        if not (readers := [pattern for pattern in patterns if pattern.heads and pattern.keys == side]):
            raise HeedfulError(f"No attention in this model reads the {side}'s tokens, so none can be blocked.")
        for pattern in readers:
            for layer in range(pattern.layers):
                made[Site(pattern.stack, layer, pattern.kind, "scores")] = [_blocking(positions)]
    return {site: _in_turn(steps) for site, steps in made.items()}


def after_removing(places: range, edits: Sequence[Edit], patterns: Sequence[Pattern]) -> list[Edit]:
    """The edits that hit the same tokens, once those at these `places` of the input's side are left out."""
    side, moved = input_side(patterns), []
    for edit in edits:
        if isinstance(edit, Block) and edit.side in (None, side):
            if edit.position in places:
                continue
            edit = replace(edit, position=edit.position - len(places) * (edit.position > places.start))
        elif is_by_token(edit) and find_pattern(patterns, edit.stack, edit.kind, edit.layer, None).queries == side:
            messages = np.asarray(edit.messages)
            edit = replace(edit, messages=np.concatenate([messages[: places.start], messages[places.stop :]]))
        moved.append(edit)
    return moved


def is_by_token(edit: Edit) -> TypeGuard[Replace]:
    return isinstance(edit, Replace) and np.ndim(edit.messages) > 1


def input_side(patterns: Sequence[Pattern]) -> str:
    return "encoder" if any(pattern.keys == "encoder" for pattern in patterns) else "decoder"


def switch_off(head: Head) -> SwitchOff:
    return SwitchOff(head.layer, head.head, head.stack, head.kind)


def find_pattern(patterns: Sequence[Pattern], stack: str | None, kind: str, layer: int, head: int | None) -> Pattern:
    """The attention that these name. A `head` of None stands for all of them."""
    attending = [pattern for pattern in patterns if pattern.heads]
    found = [pattern for pattern in attending if pattern.kind == kind and stack in (None, pattern.stack)]
    if len(found) != 1:
        choices = "; ".join(f"stack={pattern.stack!r}, kind={pattern.kind!r}" for pattern in attending)
        raise HeedfulError(f"Name one kind of attention: {choices}." if choices else "This model has no attention.")
    check_index("layer", layer, found[0].layers)
    if head is not None:
        check_index("head", head, found[0].heads)
    return found[0]


def check_index(name: str, index: object, count: int) -> None:
    if not isinstance(index, Integral) or not 0 <= int(index) < count:
        choices = f"they run from 0 to {count - 1}" if count else "this model has none"
        raise HeedfulError(f"There is no {name} {index!r}; {choices}.")


def _replacing(edit: SwitchOff | Replace, pattern: Pattern) -> Change:
    assert pattern.config is not None
    width = pattern.config.head_width
    given = torch.from_numpy(np.array(edit.messages if isinstance(edit, Replace) else [0] * width, np.float32))
    if given.ndim not in (1, 2) or given.shape[-1] != width:
        raise HeedfulError(f"This head's messages are [{width}] or [tokens, {width}], not {list(given.shape)}.")

    def change(messages: Tensor) -> Tensor:
        nonlocal given
        messages = messages.clone()
        if given.ndim == 1:
            messages[:, edit.head] = given
        else:  # decoding and recurrence bring the tokens a few at a time
            now, given = given[: len(messages)], given[len(messages) :]
            messages[: len(now), edit.head] = now
        return messages

    return change


def _blocking(positions: list[int]) -> Change:
    def change(scores: Tensor) -> Tensor:
        hidden = scores.clone()
        hidden[..., [position for position in positions if 0 <= position < scores.shape[-1]]] = -torch.inf
        # Softmax needs one key, so a blocked token at the start of a causal text still reads what it did.
        return torch.where(hidden.isneginf().all(-1, keepdim=True), scores, hidden)

    return change


def _in_turn(steps: list[Change]) -> Change:
    def change(tensor: Tensor) -> Tensor:
        for step in steps:
            tensor = step(tensor)
        return tensor

    return change
