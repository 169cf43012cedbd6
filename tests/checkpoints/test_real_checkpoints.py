"""Published checkpoints, in float32, against Transformers. They are downloaded on first use."""

import pytest
import torch
import transformers

from heedful.blocks.tokens import Tokens
from heedful.inference.precision import load
from heedful.tasks.classify.predict import classify
from heedful.tasks.generate.predict import generate
from heedful.tasks.tag.predict import tag
from heedful.tasks.translate.predict import translate

TEXTS = [
    "Raghav goes to school in Delhi.",
    "Angela Merkel's visit to São Tomé wasn't   announced by the United Nations until 3:45 p.m. ",
    "a dull , overlong film that never finds its feet",
]
ARTICLE = (
    "The town council voted on Tuesday to reopen the old railway bridge, which has been closed since a flood damaged "
    "two of its piers in 2019. Engineers told the meeting that repairs would cost 4.2 million pounds and take eighteen "
    "months. Shop owners on the east bank, who say that they have lost a third of their trade, welcomed the decision. "
    "Some residents fear that lorries will return to the narrow streets near the school, and the mayor promised a "
    "weight limit. Work is to begin in March, once the nesting season of a colony of swifts has been surveyed."
)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def both(name, kind):
    ours = load(name, "float32", "cpu")
    theirs = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32)
    return ours, theirs, transformers.AutoTokenizer.from_pretrained(name)


@pytest.mark.parametrize(
    ("name", "chat"),
    [
        ("distilbert/distilgpt2", False),
        slow("openai-community/gpt2", False),
        slow("HuggingFaceTB/SmolLM2-135M-Instruct", False),
        slow("HuggingFaceTB/SmolLM2-135M-Instruct", True),
    ],
)
def test_the_same_continuations(name, chat):
    ours, theirs, tokenizer = both(name, "AutoModelForCausalLM")
    texts = [TEXTS[0], "What is the capital of France?"]
    for text, result in zip(texts, generate(ours, texts, max_tokens=16, temperature=0, chat=chat), strict=True):
        if chat:
            message = {"role": "user", "content": text}
            text = tokenizer.apply_chat_template([message], add_generation_prompt=True, tokenize=False)
        inputs = tokenizer(text, return_tensors="pt")
        written = theirs.generate(**inputs, max_new_tokens=16, do_sample=False)[0, inputs.input_ids.shape[1] :]
        assert result.text == tokenizer.decode(written, skip_special_tokens=True, clean_up_tokenization_spaces=False)


@pytest.mark.parametrize(
    ("name", "texts", "beam"),
    [
        ("google-t5/t5-small", [f"translate English to German: {text}" for text in TEXTS], 1),
        ("google-t5/t5-small", [f"translate English to French: {text}" for text in TEXTS[:2]], 4),
        slow("google/flan-t5-base", [f"Answer the question. {ARTICLE} What closed the bridge?", TEXTS[1]], 1),
        slow("facebook/bart-large-cnn", [ARTICLE], None),
    ],
)
def test_the_same_translations_and_summaries(name, texts, beam):
    ours, theirs, tokenizer = both(name, "AutoModelForSeq2SeqLM")
    options = {"num_beams": beam, "max_new_tokens": 40} if beam else {}
    results = translate(ours, texts, beam=beam, raw=True, max_tokens=options.get("max_new_tokens"))
    for text, result in zip(texts, results, strict=True):
        written = theirs.generate(**tokenizer(text, return_tensors="pt"), **options)[0]
        assert result.text == tokenizer.decode(written, skip_special_tokens=True, clean_up_tokenization_spaces=False)


def test_the_same_labels():
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    ours, theirs, tokenizer = both(name, "AutoModelForSequenceClassification")
    expected = transformers.pipeline("text-classification", theirs, tokenizer=tokenizer)(TEXTS)
    for result, wanted in zip(classify(ours, TEXTS), expected, strict=True):
        assert (result.label, result.score) == (wanted["label"], pytest.approx(wanted["score"], abs=1e-5))


def test_the_same_entities():
    ours, theirs, tokenizer = both("dslim/bert-base-NER", "AutoModelForTokenClassification")
    texts = [*TEXTS, ARTICLE]
    expected = transformers.pipeline("ner", theirs, tokenizer=tokenizer, aggregation_strategy="first")(texts)
    found = [[(span.label, span.start, span.end) for span in result.entities] for result in tag(ours, texts)]
    assert found == [[(span["entity_group"], span["start"], span["end"]) for span in spans] for spans in expected]
    assert found[0] == [("PER", 0, 6), ("LOC", 25, 30)]


@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        slow("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"),
        slow("FacebookAI/roberta-base"),
        slow("FacebookAI/xlm-roberta-base"),
    ],
)
@torch.no_grad()
def test_the_same_states(name):
    ours, theirs, tokenizer = both(name, "AutoModel")
    texts = [*TEXTS, "राघव दिल्ली में स्कूल जाता है। 🙂"]
    inputs = tokenizer(texts, return_tensors="pt", padding=True)
    expected = theirs(**inputs).last_hidden_state[inputs.attention_mask.bool()]
    assert ours.task is None
    torch.testing.assert_close(
        ours.network(Tokens.of(ours.tokenizer.encode(texts))).states, expected, atol=2e-4, rtol=0
    )
