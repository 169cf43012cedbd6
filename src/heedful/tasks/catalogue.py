"""The four tasks, as the rest of Heedful sees them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, cast

from heedful.checkpoints.checkpoint import Checkpoint, Decoding
from heedful.data.examples import is_multi_label
from heedful.data.spool import Mapped
from heedful.errors import HeedfulError
from heedful.tasks.classify import metrics as classify_metrics
from heedful.tasks.classify.objective import ClassifyObjective, label_names
from heedful.tasks.generate import metrics as generate_metrics
from heedful.tasks.generate.objective import GenerateObjective
from heedful.tasks.objective import Objective
from heedful.tasks.tag import metrics as tag_metrics
from heedful.tasks.tag.balance import balanced
from heedful.tasks.tag.gold import tag_labels
from heedful.tasks.tag.objective import TagObjective
from heedful.tasks.translate import metrics as translate_metrics
from heedful.tasks.translate.name_swapping import with_names_swapped
from heedful.tasks.translate.objective import TranslateObjective
from heedful.tasks.windows import Floats
from heedful.text.tags import OUTSIDE

Examples = Sequence[Any]
LabelObjective = TagObjective | ClassifyObjective


@dataclass(frozen=True)
class Habits:
    """What suits a task, whatever the data. All but the last are for training from scratch."""

    layers: tuple[int, int]  # of the encoder and the decoder, at width 192
    tokens_per_parameter: float  # how much a network of the best size for its budget gets to read
    parameters_per_token: float  # the largest network that a corpus supports
    most_epochs: int  # more passes only overfit
    learning_rate: float
    largest_batch: int
    vocabulary_factor: float  # times the square root of the corpus's characters
    least_restraint: float = 0.0  # against learning by heart; it grows with the number of passes
    restraints: tuple[float, float] = (1.0, 0.0)  # dropout and token noise, as multiples of that
    label_smoothing: float = 0.0
    running_text: bool = False  # rather than examples
    tuning_rate: float = 1.0  # under a new head, as a share of the usual rate for a trained network


@dataclass(frozen=True)
class Task:
    name: str
    objective: Callable[[Checkpoint, Examples, float], Objective]
    evaluate: Callable[..., dict[str, Any]]
    headline: str  # the key of `evaluate`'s result that says how good a model is
    habits: Habits
    higher_is_better: bool = True
    labels: Callable[[Examples], Sequence[str]] = lambda examples: ()
    several_labels: Callable[[Examples], bool] = lambda examples: False
    outside_labels: tuple[str, ...] = ()  # those that mean that there is nothing to find
    balanced: Callable[[Checkpoint, Any, Floats], Checkpoint] = lambda model, valid, scores: model  # once calibrated
    match_labels: Callable[[set[str], Sequence[str]], dict[str, str]] = lambda names, labels: {}  # to a model's own
    targets: Callable[[Examples], Sequence[str]] = lambda examples: []  # texts to write, other than the inputs
    made_up: Callable[[Examples], Examples] = lambda examples: []  # more examples, for a network new to the task
    writes: bool = False
    decoding: Decoding = field(default_factory=Decoding)

    def labels_to_learn(self, examples: Examples) -> tuple[str, ...]:
        labels = tuple(self.labels(examples))
        if not labels and self.several_labels(examples):
            raise HeedfulError("None of the training examples has a label.")
        if len(labels) == 1 and not self.several_labels(examples):
            raise HeedfulError(
                f"The training examples have only the label {labels[0]!r}. To {self.name} takes at least two labels."
            )
        return labels

    def thresholds(self, examples: Examples, labels: Sequence[str]) -> tuple[float, ...]:
        """Those of a new model, before it is calibrated."""
        return (0.5,) * len(labels) * self.several_labels(examples)

    def label_objective(self, checkpoint: Checkpoint, examples: Examples) -> LabelObjective:
        return cast(LabelObjective, self.objective(checkpoint, examples, 0.0))


TASKS = {
    task.name: task
    for task in (
        Task(
            "generate",
            GenerateObjective,
            generate_metrics.evaluate,
            "bits_per_byte",
            Habits((0, 3), 2, 4, 60, 0.013, 4096, 0.9, restraints=(0.2, 0.8), running_text=True),
            higher_is_better=False,
            writes=True,
        ),
        Task(
            "tag",
            TagObjective,
            tag_metrics.evaluate,
            "f1",
            Habits((3, 0), 2, 4, 16, 0.01, 2048, 2.0, least_restraint=0.2, restraints=(1, 0.5), tuning_rate=1.6),
            labels=tag_labels,
            outside_labels=OUTSIDE,
            balanced=balanced,
        ),
        Task(
            "classify",
            ClassifyObjective,
            classify_metrics.evaluate,
            "macro_f1",
            Habits(
                (2, 0),
                1,
                4,
                10,
                0.012,
                1024,
                4.0,
                least_restraint=0.3,
                restraints=(1, 0.3),
                label_smoothing=0.1,
                tuning_rate=0.6,
            ),
            labels=label_names,
            several_labels=is_multi_label,
            match_labels=classify_metrics.match_labels,
        ),
        Task(
            "translate",
            TranslateObjective,
            translate_metrics.evaluate,
            "chrf++",
            Habits((3, 2), 2, 8, 60, 0.03, 3000, 2.0, label_smoothing=0.1),
            targets=lambda pairs: Mapped(attrgetter("target"), pairs),
            made_up=with_names_swapped,
            writes=True,
            decoding=Decoding(beam=4, beam_margin=1.5),
        ),
    )
}
