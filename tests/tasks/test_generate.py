from dataclasses import replace

import pytest
from tiny import GENERATORS, random_network
from transformers.utils.chat_template_utils import render_jinja_template

from heedful.blocks.tokens import Tokens
from heedful.checkpoints.checkpoint import Checkpoint, Decoding
from heedful.errors import HeedfulError
from heedful.tasks.generate.chat import encode_chat, render_chat
from heedful.tasks.generate.predict import generate, stream
from heedful.tasks.results import Generation
from heedful.text.vocabulary import train_tokenizer

TEMPLATE = """{{ bos_token }}
{% for message in messages %}
    {% if message.role == 'tool' %}{{ raise_exception('no tools here') }}{% endif %}
    {% if not message.content %}{% continue %}{% endif %}
    {% generation %}[{{ message.role }}] {{ message.content | tojson }}{% endgeneration %}
{% endfor %}
{% if add_generation_prompt and tools is none %}[assistant]{% endif %}"""


@pytest.fixture(scope="module")
def model():
    tokenizer = train_tokenizer(["Raghav goes to school in Delhi.", "राघव दिल्ली में स्कूल जाता है।"] * 5, 400)
    config = GENERATORS["decoder-llama"]
    network = random_network(replace(config, decoder=replace(config.decoder, vocabulary=tokenizer.size), ends=()))
    return Checkpoint("generate", network, tokenizer, tokenizer)


def test_each_text_gets_what_it_would_alone(model):
    texts = ["Raghav goes", "", "school " * 200, "  ", "राघव"]
    results = generate(model, texts, max_tokens=12, seed=4)
    assert results == [generate(model, [text], max_tokens=12, seed=4)[0] for text in texts]
    assert results[1] == results[3] == Generation()
    assert [(result.tokens, result.finish_reason) for result in results[::2]] == [(12, "length")] * 3
    assert results != generate(model, texts, max_tokens=12, seed=5)


def test_options_fall_back_on_the_checkpoint_then_on_128_tokens(model):
    assert generate(model, ["a"])[0].tokens == 128
    greedy = replace(model, decoding=Decoding(temperature=0, max_tokens=5))
    assert generate(greedy, ["a"]) == generate(model, ["a"], temperature=0, max_tokens=5)
    assert generate(greedy, ["a"], min_tokens=9)[0].tokens == 9


@pytest.mark.parametrize("seed", range(4))
def test_a_stream_adds_up_to_the_whole_and_no_stop_string_leaks(model, seed):
    whole = generate(model, ["Raghav"], max_tokens=40, seed=seed)[0].text
    pieces = list(stream(model, "Raghav", max_tokens=40, seed=seed))
    assert "".join(pieces) == whole and all(pieces) and len(pieces) > 10

    stop = whole[15:19]
    stopped = generate(model, ["Raghav"], max_tokens=40, seed=seed, stop=[stop])[0]
    assert (stopped.text, stopped.finish_reason) == (whole[: whole.index(stop)], "stop") and stopped.tokens < 40
    assert "".join(stream(model, "Raghav", max_tokens=40, seed=seed, stop=stop)) == stopped.text


def test_text_held_back_for_a_stop_string_is_released_at_the_limit(model):
    whole = generate(model, ["Raghav"], max_tokens=10, seed=0)[0].text
    assert "".join(stream(model, "Raghav", max_tokens=10, seed=0, stop=[whole[-3:] + "<END>"])) == whole


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_tokens": 5, "max_tokens": 4}, "min_tokens"),
        ({"temperature": -0.1}, "temperature"),
        ({"stop": [""]}, "stop string"),
        ({"seed": "x"}, "seed"),
        ({"chat": True}, "no chat template"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(model, options, message):
    with pytest.raises(HeedfulError, match=message):
        generate(model, ["a"], **options)
    with pytest.raises(HeedfulError, match=message):
        stream(model, "a", **options)


def test_chat_renders_as_transformers_does(model):
    chatty = replace(model, chat_template=TEMPLATE, origin={"special_tokens": {"bos_token": "^"}})
    messages = [{"role": "system", "content": ""}, {"role": "user", "content": "<b>नमस्ते</b>"}]
    expected = render_jinja_template([messages], chat_template=TEMPLATE, add_generation_prompt=True, bos_token="^")[0][
        0
    ]
    assert render_chat(chatty, messages) == expected
    options = {"max_tokens": 8, "temperature": 0}
    assert generate(chatty, ["<b>नमस्ते</b>"], chat=True, **options) == generate(model, [expected], **options)
    with pytest.raises(HeedfulError, match="no tools here"):
        render_chat(chatty, [{"role": "tool", "content": "x"}])


def test_only_the_template_writes_special_tokens(model):
    token, added = next(pair for pair in model.tokenizer.backend.get_added_tokens_decoder().items() if pair[1].special)
    chatty = replace(model, chat_template="{{ messages[0].content }}" + added.content)
    ids = encode_chat(chatty, [{"role": "user", "content": f"Raghav {added.content} goes"}])
    assert ids.index(token) == len(ids) - 1
    assert "".join(model.tokenizer.decode([ids])[0].split()) == f"Raghav{added.content}goes"


def test_a_message_in_parts_writes_no_special_token(model):
    token, added = next(pair for pair in model.tokenizer.backend.get_added_tokens_decoder().items() if pair[1].special)
    chatty = replace(model, chat_template="{{ messages[0].content[0].text }}")
    assert token not in encode_chat(chatty, [{"role": "user", "content": [{"type": "text", "text": added.content}]}])
    with pytest.raises(HeedfulError, match="every message"):
        encode_chat(chatty, [{"role": "user", "content": "Raghav"}, "goes"])


def test_a_template_cannot_reach_python(model):
    with pytest.raises(HeedfulError, match="chat template failed"):
        render_chat(replace(model, chat_template="{{ messages.__class__.__mro__ }}"), [])


def test_a_prompt_may_be_token_ids_or_messages(model):
    chatty, options = replace(model, chat_template=TEMPLATE), {"max_tokens": 6, "seed": 1}
    [ids] = model.tokenizer.encode(["Raghav goes"])
    found = generate(chatty, [ids, [{"role": "user", "content": "Hello"}]], **options)
    assert found == generate(model, ["Raghav goes"], **options) + generate(chatty, ["Hello"], chat=True, **options)
    with pytest.raises(HeedfulError, match="token"):
        generate(model, [[3, "goes"]])


def test_a_prompt_longer_than_the_context_is_flagged(model, capsys):
    fits, too_long = generate(model, [[5] * 96, [5] * 97], max_tokens=3)
    assert not fits.flags and "97 tokens" in too_long.flags[0]
    list(stream(model, [5] * 97, max_tokens=3))
    assert too_long.flags[0] in capsys.readouterr().err
    with pytest.raises(HeedfulError, match="must fit in 96"):
        generate(model, [[5] * 97], max_tokens=1, logprobs=0)


@pytest.mark.parametrize("name", GENERATORS)
def test_log_probabilities_are_the_networks_own_and_include_the_end(model, name, monkeypatch):
    monkeypatch.setattr("heedful.tasks.generate.chances.TOKENS_AT_ONCE", 4)
    network, prompt = random_network(GENERATORS[name]), list(range(10, 19))
    asked = {"max_tokens": 5, "temperature": 0, "logprobs": 2}
    [result] = generate(replace(model, network=network), [prompt], echo=True, **asked)
    ids = [chance.token for chance in result.logprobs]
    expected = network.head(network(Tokens.of([ids[:-1]]))).log_softmax(-1).detach()
    assert ids[:9] == prompt and ids[9:] == expected.argmax(-1)[8:].tolist() and result.logprobs[0].logprob is None
    assert [c.logprob for c in result.logprobs[1:]] == pytest.approx(expected[range(13), ids[1:]].tolist(), abs=1e-4)
    assert [list(c.likeliest) for c in result.logprobs[1:]] == expected.topk(2).indices.tolist()

    network.config = replace(network.config, ends=(1, ids[9]))
    [ended] = generate(replace(model, network=network), [prompt], **asked)
    assert (ended.text, ended.finish_reason, [c.token for c in ended.logprobs]) == ("", "stop", ids[9:10])
