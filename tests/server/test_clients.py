"""The real clients, against a server on loopback."""

import copy
from dataclasses import replace
from urllib.error import HTTPError

import openai
import pytest
import torch
from huggingface_hub import InferenceClient
from libretranslatepy import LibreTranslateAPI

import heedful
from heedful import Model
from heedful.blocks.tokens import Tokens

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # what OpenAI calls plain completions

TEXT = "Raghav goes to school in Delhi."
MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": TEXT}]


@pytest.fixture(scope="module")
def client(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0)


def test_models_are_listed_by_name(client, models):
    assert [model.id for model in client.models.list()] == list(models)
    assert client.models.retrieve("team/topics").task == "classify"


def test_a_completion_is_what_the_model_writes_in_process(client, models):
    answer = client.completions.create(model="writer", prompt=[TEXT, "राघव"], max_tokens=9, seed=3, n=2)
    expected = [models["writer"].generate(text, max_tokens=9, seed=seed) for text in (TEXT, "राघव") for seed in (3, 4)]
    assert [(c.index, c.text, c.finish_reason) for c in answer.choices] == [
        (index, result.text, "length") for index, result in enumerate(expected)
    ]
    read = sum(map(len, models["writer"].checkpoint.tokenizer.encode([TEXT, "राघव"])))
    assert (answer.usage.prompt_tokens, answer.usage.completion_tokens) == (read, 36)
    assert client.completions.create(model="writer", prompt="").usage.completion_tokens == 16


def test_a_stream_adds_up_to_the_whole_and_stops_before_a_stop_string(client):
    asked = {"model": "writer", "prompt": TEXT, "max_tokens": 60, "seed": 1}
    whole = client.completions.create(**asked).choices[0].text
    stop = whole[30:34]
    *chunks, last = client.completions.create(**asked, stop=stop, stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].text for chunk in chunks) == whole[: whole.index(stop)]
    assert [chunk.choices[0].finish_reason for chunk in chunks] == [None] * (len(chunks) - 1) + ["stop"]
    assert last.choices == [] and 0 < last.usage.completion_tokens < 60


def test_chat_whole_streamed_and_continued(client, models):
    asked = {"model": "writer", "messages": MESSAGES, "max_completion_tokens": 12, "seed": 2}
    expected = models["writer"].generate(f"[system] Be brief.\n[user] {TEXT}\n[assistant]", max_tokens=12, seed=2).text
    [choice] = client.chat.completions.create(**asked, logprobs=True, top_logprobs=3).choices
    assert (choice.message.role, choice.message.content) == ("assistant", expected)
    assert [len(token.top_logprobs) for token in choice.logprobs.content] == [3] * 12
    with client.chat.completions.stream(**asked, logprobs=True, top_logprobs=3) as stream:
        [streamed] = stream.until_done().current_completion_snapshot.choices
    assert (streamed.message.content, streamed.logprobs.content) == (expected, choice.logprobs.content)

    later = [*MESSAGES, choice.message.model_dump(), {"role": "user", "content": [{"type": "text", "text": "Why?"}]}]
    usage = client.chat.completions.create(model="writer", messages=later).usage
    assert usage.total_tokens == 257  # without a limit, it writes until the context is full


def test_a_harness_gets_the_log_probabilities_of_its_token_ids(serving, models):
    model = Model.of(models["writer"].original(), "float32")
    ids = [(7 * n) % 200 + 3 for n in range(200)]
    with torch.no_grad():
        expected = model.network.head(model.network(Tokens.of([ids]))).log_softmax(-1)
    with serving({"writer": model}) as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused")
        asked = {"model": "writer", "echo": True, "logprobs": 1, "temperature": 0}
        found = client.completions.create(prompt=[ids, ids[:1]], max_tokens=1, **asked).choices[0].logprobs
        [echoed] = client.completions.create(prompt=TEXT, max_tokens=0, **asked).choices
    assert found.token_logprobs[0] is None and found.top_logprobs[0] is None
    assert found.token_logprobs[1:-1] == pytest.approx(expected[range(199), ids[1:]].tolist(), abs=1e-4)
    assert [max(top.values()) for top in found.top_logprobs[1:]] == pytest.approx(expected.amax(-1).tolist(), abs=1e-4)
    assert echoed.text == TEXT
    for token, offset in list(zip(echoed.logprobs.tokens, echoed.logprobs.text_offset, strict=True))[1:]:
        assert TEXT.startswith(token, offset)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"presence_penalty": 0.5}, "presence_penalty: this server does not support it"),
        ({"logit_bias": {"5": 1}}, "logit_bias"),
        ({"suffix": "end"}, "suffix"),
        ({"best_of": 3}, "best_of"),
        ({"extra_body": {"grammar": "x"}}, "grammar: this server does not support it"),
        ({"prompt": [5, 10**6]}, "token"),
        ({"prompt": [5] * 257}, "maximum context length is 256"),
        ({"prompt": [5] * 200, "max_tokens": 58, "stream": True}, "maximum context length is 256"),
        ({"prompt": ["a"] * 200, "n": 2}, "256 choices"),
        ({"stop": [""]}, "stop"),
    ],
)
def test_what_cannot_be_honoured_is_refused(client, fields, message):
    with pytest.raises(openai.BadRequestError, match=message):
        client.completions.create(**{"model": "writer", "prompt": "a", "presence_penalty": 0, "user": "me"} | fields)


def test_a_harness_finds_one_entry_after_its_prompt_even_if_the_text_ends_there(serving, models):
    original, ids = models["writer"].original(), [5, 9, 30]
    asked = {"prompt": [ids], "echo": True, "logprobs": 1, "temperature": 0, "max_tokens": 1, "seed": 1234}
    following = models["writer"].generate([ids], temperature=0, max_tokens=1, logprobs=0)[0].logprobs[0].token
    network = copy.deepcopy(original.network)
    network.config = replace(network.config, ends=(following,))
    with serving({"writer": Model.of(replace(original, network=network))}) as server:
        [choice] = server.http.post("/v1/completions", json=asked).json()["choices"]
    assert (choice["finish_reason"], len(choice["logprobs"]["token_logprobs"])) == ("stop", len(ids) + 1)


def test_a_name_is_never_a_path_or_another_task(client, models, tmp_path):
    models["writer"].save(tmp_path / "saved")
    for name in (str(tmp_path / "saved"), "names"):
        with pytest.raises(openai.NotFoundError, match="It has writer"):
            client.completions.create(model=name, prompt="a")


def test_libretranslate(server, models):
    client, model = LibreTranslateAPI(server.url), models["en-hi"]
    assert client.translate(f"{TEXT}\n\nGo & see.", "en", "hi") == model.translate(f"{TEXT}\n\nGo & see.").text
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["hi"]},
        {"code": "hi", "name": "Hindi", "targets": []},
    ]
    with pytest.raises(HTTPError, match="400"):
        client.translate(TEXT, "en", "fr")

    texts = [TEXT, "", "<p>Go <b>home</b></p>"]
    answer = server.http.post(
        "/translate", json={"q": texts, "source": "auto", "target": "hi", "format": "html"}
    ).json()
    assert answer["translatedText"] == [result.text for result in model.translate(texts, format="html")]
    assert [found["language"] for found in answer["detectedLanguage"]] == ["en"] * 3
    fields = {"q": TEXT, "source": "en", "target": "hi", "alternatives": "3"}
    answer = server.http.post("/translate", files={name: (None, value) for name, value in fields.items()}).json()
    assert (answer["translatedText"], answer["alternatives"]) == (model.translate(TEXT).text, [])


def test_libretranslate_takes_fields_in_the_query_and_unescaped_in_a_form(server, models):
    text, form = "राघव goes to a café", {"Content-Type": "application/x-www-form-urlencoded"}
    for asked in (
        {"params": {"q": text, "source": "en", "target": "hi", "format": "text"}},  # as deep-translator sends them
        {"content": f"q={text}&target=hi".encode(), "headers": form},  # as `curl -d` does
        {"params": {"target": "hi"}, "data": {"q": text}},
        {"json": {"q": text, "target": "hi", "format": None, "alternatives": None}},
    ):
        answer = server.http.post("/translate", **asked)
        assert answer.raise_for_status().json()["translatedText"] == models["en-hi"].translate(text).text
    assert server.http.post("/translate", content=b"q=caf%E9&target=hi", headers=form).status_code == 400


def test_a_translator_is_chosen_by_its_languages(serving, models):
    def speaking(languages, beam):
        original = models["en-hi"].original()
        return Model.of(replace(original, languages=languages, decoding=replace(original.decoding, beam=beam)))

    offered = {"a": speaking(("en", "hi"), 1), "b": speaking(("de", "hi"), 3), "c": speaking(None, 5)}
    with serving(offered) as server:
        for name, source, target in (("a", "en", "hi"), ("b", "de", "hi"), ("c", "en", "fr")):
            assert LibreTranslateAPI(server.url).translate(TEXT, source, target) == offered[name].translate(TEXT).text
        assert "Give its `source`" in server.http.post("/translate", json={"q": "a", "target": "hi"}).json()["error"]


def test_the_servers_glossary_applies(serving, tmp_path):
    (tmp_path / "terms.tsv").write_text("Raghav\tRAGHAV\n")
    with serving(glossary=tmp_path / "terms.tsv") as server:
        assert "RAGHAV" in LibreTranslateAPI(server.url).translate(TEXT, "en", "hi")


@pytest.fixture
def online(monkeypatch):
    """The Hub's offline mode would keep its client even from loopback."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)


def test_hugging_face_classification(server, models, online):
    client = InferenceClient(f"{server.url}/models/team/topics", token="unused")
    expected = models["team/topics"].classify(TEXT)
    found = client.text_classification(TEXT)
    assert {each.label: each.score for each in found} == expected.scores and found[0].label == expected.label
    assert client.text_classification(TEXT, top_k=2, function_to_apply="softmax") == found[:2]
    rows = server.http.post("/models/team/topics", json={"inputs": [TEXT, " "]}).json()
    assert list(map(len, rows)) == [4, 0]


def test_several_labels_keep_their_names_and_say_which_are_chosen(serving, models, online, tmp_path):
    Model.of(replace(models["team/topics"].original(), thresholds=(1e-6, 1 - 1e-6) * 2)).save(tmp_path / "topics")
    model = heedful.load(tmp_path / "topics")
    with serving({"topics": model}) as server:
        found = InferenceClient(server.url, token="unused").text_classification(TEXT, function_to_apply="sigmoid")
        softmax = server.http.post("/", json={"inputs": TEXT, "parameters": {"function_to_apply": "softmax"}})
    assert {each.label: each["chosen"] for each in found} == {"1": True, "2": False, "10": True, "</script>": False}
    assert {each.label: each.score for each in found} == model.classify(TEXT).scores and softmax.status_code == 400


def test_hugging_face_tagging(serving, models, online):
    text = "🙂 CAFÉ  Lumière ships to São Tomé"
    expected = models["names"].tag(text)
    with serving({"names": models["names"]}) as server:
        client = InferenceClient(base_url=server.url, token="unused")
        entities = client.token_classification(text)
        words = client.token_classification(text, aggregation_strategy="none", ignore_labels=[])
    assert entities and [(e.word, e.entity_group, e.start, e.end, e.score) for e in entities] == [
        (text[span.start : span.end], span.label, span.start, span.end, span.score) for span in expected.entities
    ]
    assert [(word.word, word.entity) for word in words] == [(span.text, span.label) for span in expected.words]
