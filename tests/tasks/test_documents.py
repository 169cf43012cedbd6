import random

import pytest

from heedful.blocks.tokens import Tokens
from heedful.checkpoints.opening import find
from heedful.tasks.generate.documents import encode_documents
from heedful.text.vocabulary import train_tokenizer

PARTS = ["the", "it's", "स्कूल", "学校。", "e\u0301", "\u0301", "42", "):", " ", " ", "    ", "\n", "\r\n", "\t", "\xa0"]
TEXTS = ["".join(random.Random(count).choices(PARTS, k=count)) for count in (3, 0, 40_000, 700)] + ["x" * 3000]


@pytest.mark.parametrize("name", [None, "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_passages_give_the_tokens_of_the_whole_text(name):
    tokenizer = find(name).outline.tokenizer if name else train_tokenizer(TEXTS, 600)
    found, whole = encode_documents(tokenizer, TEXTS), Tokens.of(tokenizer.encode(TEXTS))
    assert found.ids.tolist() == whole.ids.tolist()
    assert found.layout.lengths.tolist() == whole.layout.lengths.tolist()
