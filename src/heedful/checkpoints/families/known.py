"""The closed list of families, and the step from a `config.json` to our config."""

from dataclasses import replace

from heedful.checkpoints.families.bart import BART, MARIAN
from heedful.checkpoints.families.bert import BERT, DISTILBERT, ROBERTA, XLM_ROBERTA
from heedful.checkpoints.families.family import Family, Settings, require, unsupported
from heedful.checkpoints.families.gpt2 import GPT2
from heedful.checkpoints.families.llama import LLAMA
from heedful.checkpoints.families.t5 import T5
from heedful.errors import HeedfulError
from heedful.networks.config import NetworkConfig

ONE_LABEL, SEVERAL_LABELS = "single_label_classification", "multi_label_classification"
FAMILIES = {
    "gpt2": GPT2,
    "llama": LLAMA,
    "bert": BERT,
    "distilbert": DISTILBERT,
    "roberta": ROBERTA,
    "xlm-roberta": XLM_ROBERTA,
    "t5": T5,
    "bart": BART,
    "marian": MARIAN,
}


def recognise(settings: Settings) -> tuple[Family, NetworkConfig, tuple[str, ...]]:
    """The family, the network (as yet without its special tokens) and the names of its labels."""
    if (name := str(settings.get("model_type"))) not in FAMILIES:
        raise HeedfulError(f"its model_type is {name}, and Heedful runs only {', '.join(FAMILIES)}")
    family = FAMILIES[name]
    if settings.get("auto_map"):
        raise HeedfulError("it needs code of its own (auto_map), and Heedful runs no downloaded code")
    require(settings, quantization_config=None, pruned_heads=None)
    architecture = next(iter(settings.get("architectures") or family.classes))
    if architecture not in family.classes:
        raise HeedfulError(f"{architecture} is not supported; of {name}, Heedful runs {', '.join(family.classes)}")
    config = family.configure(settings, family.classes[architecture])
    labels = _labels(settings) if config.kind in ("tagger", "classifier") else ()
    return family, replace(config, labels=len(labels)), labels


def _labels(settings: Settings) -> tuple[str, ...]:
    if not (several := settings.get("problem_type") == SEVERAL_LABELS):
        require(settings, problem_type=ONE_LABEL)
    names = settings.get("id2label") or {str(i): f"LABEL_{i}" for i in range(settings.get("num_labels", 2))}
    if len(names) == 1 and not several:  # a score, not a choice
        raise unsupported("num_labels", 1)
    return tuple(str(names[str(i)]) for i in range(len(names)))
