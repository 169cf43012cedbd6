import threading
from contextlib import contextmanager
from dataclasses import replace

import httpx
import pytest
from tiny import GENERATORS, LABELLERS, TRANSLATORS, random_network

from heedful import Model
from heedful.checkpoints.checkpoint import Checkpoint, Decoding
from heedful.server.running import Server
from heedful.server.settings import Settings
from heedful.text.vocabulary import train_tokenizer

TEMPLATE = "{% for message in messages %}[{{ message.role }}] {{ message.content }}\n{% endfor %}[assistant]"


@pytest.fixture(scope="session")
def models():
    """Random networks for the four tasks. The generator never ends by itself."""
    tokenizer = train_tokenizer(["Raghav goes to school in Delhi.", "राघव दिल्ली में स्कूल जाता है।"] * 5, 400)

    def model(task, config, **about):
        stacks = {name: getattr(config, name) for name in ("encoder", "decoder")}
        stacks = {
            name: replace(stack, vocabulary=tokenizer.size, context=256) for name, stack in stacks.items() if stack
        }
        return Model.of(Checkpoint(task, random_network(replace(config, **stacks)), tokenizer, tokenizer, **about))

    return {
        "writer": model("generate", replace(GENERATORS["decoder-llama"], ends=()), chat_template=TEMPLATE),
        "en-hi": model("translate", TRANSLATORS["transformer"], languages=("en", "hi"), decoding=Decoding(beam=2)),
        "team/topics": model("classify", LABELLERS["mean"], labels=("1", "2", "10", "</script>")),
        "names": model("tag", LABELLERS["tagger"], labels=("O", "B-PER", "I-PER", "B-LOC")),
    }


@pytest.fixture(scope="session")
def serving(models):
    @contextmanager
    def start(offered=models, **settings):
        server = Server(offered, Settings(port=0, **settings))
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            with httpx.Client(base_url=server.url, trust_env=False, timeout=120) as server.http:
                yield server
        finally:
            server.stop()
            thread.join()

    return start


@pytest.fixture(scope="session")
def server(serving):
    with serving() as running:
        yield running
