import re
from dataclasses import replace

import pytest
from tiny import MODERN, TRANSLATORS, random_network

from heedful.checkpoints.checkpoint import Checkpoint, Decoding
from heedful.inference.request import Output
from heedful.tasks import rounds
from heedful.text.vocabulary import train_tokenizer


@pytest.fixture(scope="session")
def model():
    tokenizer = train_tokenizer(["Raghav goes to school in Delhi.", "राघव दिल्ली में स्कूल जाता है।"] * 5, 400)
    stack = replace(MODERN, vocabulary=tokenizer.size)
    network = random_network(replace(TRANSLATORS["transformer"], encoder=stack, decoder=stack))
    return Checkpoint("translate", network, tokenizer, tokenizer, languages=("en", "hi"), decoding=Decoding(beam=2))


@pytest.fixture(scope="module")
def scripted_in_module(model):
    """Puts a function of the source's text and the settings in the network's place, and lists what it is given."""

    def install(answer, cut=False):
        asked = []

        def output(request, tokens):
            limit, begun = request.decoding.max_tokens, list(request.prompt[1:])
            tokens = tokens[len(begun) :] if tokens[: len(begun)] == begun else tokens
            return (
                Output(request, tokens[:limit], "length")
                if cut and len(tokens) > limit
                else Output(request, tokens, "stop")
            )

        def decode(network, requests):
            sources = model.tokenizer.decode([request.source for request in requests])
            asked.extend(sources)
            answers = model.tokenizer.encode([answer(s, r.decoding) for s, r in zip(sources, requests, strict=True)])
            return list(map(output, requests, answers))

        patch.setattr(rounds, "decode", decode)
        return asked

    with pytest.MonkeyPatch.context() as patch:
        yield install, patch.undo


@pytest.fixture(autouse=True)
def scripted(scripted_in_module):
    install, undo = scripted_in_module
    yield install
    undo()


@pytest.fixture(scope="module")
def backwards(scripted_in_module):
    """Installs a language that has English words in capitals, in the opposite order."""

    def answer(source, _):
        words = source.rstrip(".").split()[::-1]
        text = " ".join(words).upper() + "." * source.endswith(".")
        return re.sub(r'(\w+)" (.*)"(\w+)', r'"\1 \2\3"', text)

    return lambda: scripted_in_module[0](answer)
