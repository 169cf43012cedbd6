import json

import httpx
import pytest


@pytest.fixture(scope="module")
def client(address):
    with httpx.Client(base_url=address, trust_env=False, timeout=120) as client:
        yield client


@pytest.mark.parametrize(
    ("view", "subject", "question", "said"),
    [
        ("summary", {"model": "other"}, {}, "no model"),
        ("summary", {"text": "\ud800"}, {}, "nicode"),
        ("summary", {"forced": [5] * 500 + [1]}, {}, "at most 96"),
        ("summary", {"temperature": -1}, {}, "temperature"),
        ("summary", {}, {"off": [-1]}, "no switch"),
        ("switched", {}, {"at": [0]}, "no view"),
        ("matrix", {}, {"at": [0]}, "no view"),
        ("matrix", {}, {"at": [0, 9, 0, 0]}, "no layer 9"),
        ("layer", {}, {"at": [0, 99, 0]}, "no token 99"),
        ("memory", {"model": "window"}, {"at": [0, 0, 0]}, "has none"),
        ("compare", {"model": "bare"}, {}, "has none"),
    ],
)
def test_a_wrong_question_is_refused_plainly(client, view, subject, question, said):
    body = json.dumps({"subject": {"model": "transformer", "text": "to school"} | subject} | question)
    response = client.post(f"/explore/{view}", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code in (400, 404) and said in response.json()["error"]


def test_the_page_saves_itself_under_the_models_public_name(client):
    saved = client.post("/explore/page", json={"subject": {"model": "bare", "text": "to school"}}).json()["file"]
    assert '"name":"bare"' in saved and "connect-src 'none'" in saved
