import threading
from dataclasses import replace
from functools import cache

import pytest
from tiny import GENERATORS, LABELLERS, TRANSLATORS, random_network

from heedful import Model
from heedful.checkpoints.checkpoint import Checkpoint, Decoding
from heedful.server.running import Server
from heedful.server.settings import Settings
from heedful.text.vocabulary import train_tokenizer

LABELS = {"tag": ("O", "B-PER", "I-PER", "B-LOC"), "classify": ("a", "b", "</script><img src=x>", "d")}
CONFIGS = GENERATORS | TRANSLATORS | LABELLERS
CONFIGS["grafted"] = replace(TRANSLATORS["transformer"], base=LABELLERS["tagger-bert"].encoder)
CONFIGS["several"] = LABELLERS["mean"]
CONFIGS["bare"] = replace(LABELLERS["tagger-bert"], kind="encoder", labels=0)


@pytest.fixture(scope="session")
def tiny():
    """A random model of an architecture, by its name."""
    tokenizer = train_tokenizer(["Raghav goes to school in Delhi.", "राघव दिल्ली में स्कूल जाता है।"] * 2 + ["bus"], 330)

    @cache
    def model(name):
        config = CONFIGS[name]
        stacks = {side: getattr(config, side) for side in ("encoder", "decoder", "base")}
        sized = {side: replace(stack, vocabulary=tokenizer.size) for side, stack in stacks.items() if stack}
        writes = "generate" if name in GENERATORS else "translate"
        task = {"tagger": "tag", "classifier": "classify", "encoder": None}.get(config.kind, writes)
        network, decoding = random_network(replace(config, **sized)), Decoding(beam=1 + (task == "translate"))
        languages = ("en", "hi") if task == "translate" else None
        checkpoint = Checkpoint(task, network, tokenizer, tokenizer, LABELS.get(task, ()), languages, decoding)
        if name == "several":
            checkpoint = replace(checkpoint, thresholds=(0.001, 0.999, 0.001, 0.999))
        return Model.of(checkpoint, precision="float32")

    return model


@pytest.fixture(params=CONFIGS)
def model(request, tiny):
    return tiny(request.param)


@pytest.fixture(scope="session")
def address(tiny):
    """Of a server that has all the models."""
    server = Server({name: tiny(name) for name in CONFIGS}, Settings(port=0))
    thread = threading.Thread(target=server.run)
    thread.start()
    yield server.url
    server.stop()
    thread.join()
