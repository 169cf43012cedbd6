"""`heedful.load`, and the model that it returns."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack, overload

from heedful.api import bulk
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.checkpoints.folder import save
from heedful.checkpoints.opening import open_checkpoint
from heedful.data.annotated import check_writable, write_table
from heedful.data.examples import Columns
from heedful.data.output import check_not_input
from heedful.data.reading import Data, read
from heedful.errors import HeedfulError
from heedful.inference import precision as precisions
from heedful.kernels.threads import set_threads
from heedful.networks.building import Network
from heedful.tasks.catalogue import TASKS
from heedful.tasks.classify.predict import classify
from heedful.tasks.generate.predict import GenerateOptions, generate, stream
from heedful.tasks.mistakes import mistakes
from heedful.tasks.results import Classification, Generation, Tagging, Translation
from heedful.tasks.tag.predict import tag
from heedful.tasks.translate.predict import TranslateOptions, translate

if TYPE_CHECKING:
    from heedful.explore.tracing import Trace

Result = TypeVar("Result")


def load(
    name: str | PathLike[str],
    *,
    precision: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    revision: str | None = None,
) -> "Model":
    """Open a model folder, a Transformers folder or a Hugging Face Hub model."""
    set_threads(threads)
    where = name if isinstance(name, str) else Path(name)  # a path is never a name on the Hub
    ready = precisions.load(where, precision, device, revision)
    model = Model(str(where), ready, lambda: ready, cache(partial(open_checkpoint, where, revision)))
    model.recipe = bulk.Recipe(where, precision, device, revision)
    return model


class Model:
    """A model for one task. Given a text it returns a result, and given a list of texts a list of results."""

    recipe: bulk.Recipe | None = None  # how another process can load it

    def __init__(
        self, name: str, about: Checkpoint, ready: Callable[[], Checkpoint], original: Callable[[], Checkpoint]
    ) -> None:
        self.name, self._ready, self.original = name, ready, original
        self.task, self.labels, self.languages = about.task, about.labels, about.languages
        self.training = about.training

    @classmethod
    def of(
        cls, checkpoint: Checkpoint, precision: str = "auto", device: str = "auto", name: str = "this model"
    ) -> Self:
        """From a float32 checkpoint in memory, which is prepared for speed only once it has to predict."""
        return cls(name, checkpoint, partial(precisions.prepare, checkpoint, precision, device), lambda: checkpoint)

    def __repr__(self) -> str:
        return f"<heedful.Model {self.name!r}: {self.task or 'encoder'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return bulk.by_name(self)

    def __call__(self, batch: Mapping[str, Any], column: str = "text", **options: Any) -> dict[str, Any]:
        """A batch of columns with the results added, as Ray Data's `map_batches` wants."""
        return bulk.predict_batch(self, batch, column, **options)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        """The network and tokenisers that predict, in the chosen precision."""
        return self._ready()

    @cached_property
    def network(self) -> Network:
        """The network in float32, as an ordinary `torch.nn.Module`."""
        return self.original().network

    def require(self, task: str) -> None:
        """Raise unless this is a model for `task`."""
        if self.task is None:
            raise HeedfulError(
                f"{self.name} is a pretrained encoder that has no task yet. "
                f"Teach it one with `heedful train classify|tag FILE --from {self.name}`."
            )
        if self.task != task:
            raise HeedfulError(f"{self.name} is a model to {self.task}, not to {task}. Use `heedful {self.task}`.")

    @overload
    def generate(self, texts: str, **options: Unpack[GenerateOptions]) -> Generation: ...  # type: ignore[overload-overlap]
    @overload
    def generate(self, texts: Iterable[str], **options: Unpack[GenerateOptions]) -> list[Generation]: ...
    def generate(self, texts: str | Iterable[str], **options: Unpack[GenerateOptions]) -> Generation | list[Generation]:
        """Continue each text."""
        return self._predict("generate", partial(generate, **options), texts)

    def stream(self, text: str, **options: Unpack[GenerateOptions]) -> Iterator[str]:
        """The continuation of one text, piece by piece."""
        self.require("generate")
        return stream(self.checkpoint, text, **options)

    @overload
    def translate(self, texts: str, **options: Unpack[TranslateOptions]) -> Translation: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, texts: Iterable[str], **options: Unpack[TranslateOptions]) -> list[Translation]: ...
    def translate(
        self, texts: str | Iterable[str], **options: Unpack[TranslateOptions]
    ) -> Translation | list[Translation]:
        """Translate each text, sentence by sentence."""
        return self._predict("translate", partial(translate, **options), texts)

    @overload
    def tag(self, texts: str) -> Tagging: ...  # type: ignore[overload-overlap]
    @overload
    def tag(self, texts: Iterable[str]) -> list[Tagging]: ...
    def tag(self, texts: str | Iterable[str]) -> Tagging | list[Tagging]:
        """Label each text's words, and find its entities."""
        return self._predict("tag", tag, texts)

    @overload
    def classify(self, texts: str) -> Classification: ...  # type: ignore[overload-overlap]
    @overload
    def classify(self, texts: Iterable[str]) -> list[Classification]: ...
    def classify(self, texts: str | Iterable[str]) -> Classification | list[Classification]:
        """Give each text a label."""
        return self._predict("classify", classify, texts)

    def trace(self, text: str, **options: Any) -> "Trace":
        """What happens inside the network as it reads one text. It draws itself in a notebook."""
        from heedful.explore.tracing import trace  # only here, to keep start-up short

        return trace(self.original(), text, name=self.name, **options)

    def evaluate(
        self,
        data: Data,
        *,
        text: str | int | None = None,
        label: str | int | Sequence[str | int] | None = None,
        source: str | int | None = None,
        target: str | int | None = None,
        errors: str | PathLike[str] | None = None,
        **options: Unpack[TranslateOptions],
    ) -> dict[str, Any]:
        """The task's usual metrics, on files or a list of examples. Rows that cannot be read are under `problems`.

        What the model got wrong is written to the table `errors`.
        """
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        self.require(task := self.task or "classify")
        if given and task != "translate":
            raise HeedfulError(f"{' and '.join(given)} can be given only to translate, and this model is to {task}.")
        if errors is not None:
            if task == "generate":
                raise HeedfulError("A model to generate is scored by its probabilities, so it has no errors to write.")
            check_writable(errors := Path(errors).expanduser())
            sources = data if isinstance(data, list | tuple) else [data]
            check_not_input(errors, [Path(each).expanduser() for each in sources if isinstance(each, str | PathLike)])
            given["predictions"] = []
        dataset = read(task, data, Columns(text, label, source, target), self.languages)
        scores = TASKS[task].evaluate(self.checkpoint, dataset.examples, **given)
        if errors is not None:
            header, rows = mistakes(task, dataset.examples, given["predictions"], scores)
            write_table(errors, header, rows)
            scores["errors"] = len(rows)
        reading = {"notes": dataset.notes, "problems": [str(problem) for problem in dataset.problems]}
        return scores | {name: lines for name, lines in reading.items() if lines}

    def save(self, output: str | PathLike[str], overwrite: bool = False) -> None:
        """Write a Heedful model folder."""
        save(self.original(), Path(output).expanduser(), overwrite)

    def export(self, output: str | PathLike[str], overwrite: bool = False) -> None:
        """Write a model that began as a Hugging Face checkpoint in that checkpoint's format."""
        from heedful.checkpoints.export import export  # only here, to keep start-up short

        export(self.original(), Path(output).expanduser(), overwrite)

    def _predict(
        self, task: str, predict: Callable[[Checkpoint, list[str]], list[Result]], texts: str | Iterable[str]
    ) -> Result | list[Result]:
        self.require(task)
        if isinstance(texts, str):
            return predict(self.checkpoint, [texts])[0]
        if not isinstance(texts, Iterable):
            raise HeedfulError(f"The input is {texts!r:.60}, which is neither text nor a list of texts.")
        if hasattr(texts, "columns") or isinstance(texts, Mapping):  # iterating would give only the columns' names
            raise HeedfulError("The input is a whole table. Give its column of texts.")
        texts = list(texts)
        for number, text in enumerate(texts, 1):
            if not isinstance(text, str) and not (task == "generate" and isinstance(text, list)):  # ids or messages
                raise HeedfulError(f"Input {number} is {text!r:.60}, which is not text.")
        return predict(self.checkpoint, texts)
