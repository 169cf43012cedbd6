"""One head's query, key or value as a list of vectors: reading, preparing and storing it."""

from dataclasses import dataclass

from heedful.kernels.instruction_sets import target
from heedful.kernels.language.values import F16, F32, I16, I32, LANES, Pointer, Value, constant
from heedful.kernels.language.vectors import (
    absolute,
    clamp,
    filled,
    first_lanes,
    lane_sum,
    multiply_add,
    round_up,
    square_root,
    tree,
)

Head = list[Value]
LARGEST_HALF = 65504.0
HALF_EXPONENT = 2.0**112  # between a half's exponent bias and a float's


@dataclass(frozen=True)
class HeadForm:
    """What an attention kernel is specialised for."""

    heads: int
    key_heads: int  # query heads share them in equal groups
    width: int
    scale: float
    norm_epsilon: float | None = None  # a layer norm of queries and keys, without gains
    rotary: bool = False
    relative: bool = False
    causal: bool = False
    bfloat16: bool = False  # whether a whole sequence is multiplied in that, two numbers to a lane

    @property
    def padded(self) -> int:
        return round_up(self.width, LANES)

    @property
    def offsets(self) -> range:
        return range(0, self.width, LANES)

    def load(self, source: Pointer) -> Head:
        """Lanes past the head's width are zero."""
        return [_widened(source.load(i, min(LANES, self.width - i))) for i in self.offsets]

    def prefetch(self, source: Pointer) -> None:
        for i in self.offsets:
            source.prefetch(i)

    def store(self, place: Pointer, head: Head) -> None:
        for i, vector in zip(self.offsets, head, strict=True):
            place.store(i, vector.shuffle(range(min(LANES, self.width - i))))

    def store_padded(self, place: Pointer, head: Head) -> None:
        for i, vector in zip(self.offsets, head, strict=True):
            place.store(i, vector)

    def prepared(self, source: Pointer, turns: Pointer | None = None) -> Head:
        """A query or key, normed and rotated. `turns` is its position's cosines, then its signed sines."""
        head = self.load(source)
        if self.norm_epsilon is not None:
            mean = lane_sum(tree(Value.__add__, head)) * (1 / self.width)
            head = [first_lanes(vector - mean, self.width - i) for i, vector in zip(self.offsets, head, strict=True)]
            variance = lane_sum(tree(Value.__add__, [vector * vector for vector in head])) * (1 / self.width)
            inverse = 1.0 / square_root(variance + self.norm_epsilon)
            head = [vector * inverse for vector in head]
        if self.rotary and turns is not None:
            terms = zip(head, self.load(turns), self._swapped_halves(head), self.load(turns + self.width), strict=True)
            head = [multiply_add(x, cosine, partner * sine) for x, cosine, partner, sine in terms]
        return head

    def _swapped_halves(self, head: Head) -> Head:
        swapped = []
        for start in self.offsets:
            partners = [divmod((start + lane + self.width // 2) % self.width, LANES) for lane in range(LANES)]
            vector = filled(0.0)
            for index, part in enumerate(head):
                picks = [LANES + place if owner == index else lane for lane, (owner, place) in enumerate(partners)]
                vector = vector.shuffle(picks, part)
            swapped.append(first_lanes(vector, self.width - start))
        return swapped

    def load_halves(self, source: Pointer) -> Head:
        return [_from_halves(source.load(i)) for i in self.offsets]

    def store_halves(self, place: Pointer, head: Head) -> None:
        self.store_padded(place, [_to_halves(clamp(vector, -LARGEST_HALF, LARGEST_HALF)) for vector in head])


def _widened(vector: Value) -> Value:
    count = vector.kind.count
    return vector.shuffle((min(lane, count) for lane in range(LANES)), constant(0.0, vector.kind))


def _from_halves(bits: Value) -> Value:
    if target.get().converts_halves:
        return bits.view(F16).to(F32)
    return ((bits.to(I32) << 13) & ~0x70000000).view(F32) * HALF_EXPONENT


def _to_halves(x: Value) -> Value:
    if target.get().converts_halves:
        return x.to(F16).view(I16)
    bits = (absolute(x) * (1 / HALF_EXPONENT)).view(I32)
    nearest_even = (bits + 0xFFF + ((bits >> 13) & 1)) >> 13
    return (nearest_even | ((x.view(I32) >> 16) & 0x8000)).to(I16)
