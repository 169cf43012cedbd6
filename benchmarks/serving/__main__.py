"""Throughput and latency through HTTP, beside the same model's in this process. Run: python -m benchmarks.serving"""

import argparse
import asyncio
import gc
import json
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import uvloop

import heedful
from benchmarks.inference.workloads import read_examples
from benchmarks.serving.client import MODELS, SAMPLING, Connection, request, serving

CLIENTS = (1, 16, 64)
NEW_TOKENS = 64
COUNTS = {"generate": (128, 8), "translate": (1000, 150), "classify": (800, 200), "tag": (600, 150)}  # all; one client
Figures = dict[str, list[float]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.serving", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the inference benchmark's data")
    parser.add_argument("--translator", help="the folder of a model that translates English into Hindi")
    parser.add_argument("--only", help="some of " + ",".join(COUNTS))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    models = MODELS | ({"translate": arguments.translator} if arguments.translator else {})
    models = {task: name for task, name in models.items() if task in (arguments.only or task).split(",")}
    with serving(models) as server:
        results = {
            task: _measure(task, heedful.load(name), _texts(task, arguments.data), server.port, arguments.rounds)
            for task, name in models.items()
        }
    print(_report(results))


def _texts(task: str, data: Path) -> list[str]:
    count = COUNTS[task][0]
    texts = [text for text, _ in read_examples("translate" if task == "generate" else task, data, "test", "hi")]
    texts = list(dict.fromkeys(texts))  # one call would do a repeated text only once
    texts = texts[:: max(1, len(texts) // count)][:count]
    return [" ".join(text.split()[:8]) for text in texts] if task == "generate" else texts


def _measure(task: str, model: heedful.Model, texts: list[str], port: int, rounds: int) -> Figures:
    """Every way of running gets the same texts, in alternating rounds."""
    lengths = {"max_tokens": NEW_TOKENS, "min_tokens": NEW_TOKENS} if task == "generate" else {}
    predict = partial(getattr(model, task), **lengths, **(SAMPLING if lengths else {}))
    messages, few = [request(task, text, **lengths) for text in texts], len(texts) // COUNTS[task][1]
    predict(texts)
    uvloop.run(_load(port, messages[:128], 64))
    gc.freeze()

    figures: Figures = defaultdict(list)
    units = NEW_TOKENS if task == "generate" else 1
    for _ in range(rounds):
        start = perf_counter()
        expected = predict(texts)
        figures["one call"].append(units * len(texts) / (perf_counter() - start))
        sixteens = [texts[at : at + 16] for at in range(0, len(texts), 16)]
        figures["calls of 16"].append(units * len(texts) / _times(predict, sixteens).sum())
        lists = [request(task, part, **lengths) for part in sixteens]
        figures["lists"].append(units * len(texts) / uvloop.run(_load(port, lists, 16))[0])
        alone = _times(predict, texts[::few])
        for clients in CLIENTS:
            step = few if clients == 1 else 1
            seconds, latencies, answers = uvloop.run(_load(port, messages[::step], clients))
            figures[f"speed {clients}"].append(units * len(latencies) / seconds)
            figures[f"latency {clients}"] += latencies.tolist()
            figures["same"] += map(partial(_agrees, task), answers, expected[::step])
            if clients == 1:
                figures["added"] += (latencies - alone).tolist()
    return figures


def _times(predict: Callable[[Any], object], inputs: list[Any]) -> np.ndarray:
    marks = [perf_counter()]
    for each in inputs:
        predict(each)
        marks.append(perf_counter())
    return np.diff(marks)


async def _load(port: int, messages: list[bytes], clients: int) -> tuple[float, np.ndarray, list[bytes]]:
    """Each client sends its next request as soon as it has an answer."""
    latencies, answers, work = np.zeros(len(messages)), [b""] * len(messages), enumerate(messages)

    async def client(connection: Connection) -> None:
        for index, message in work:
            sent = perf_counter()
            status, answers[index] = await connection.send(message)
            latencies[index] = perf_counter() - sent
            if status != 200:
                raise SystemExit(f"The server answered {status}: {answers[index].decode()}")
        connection.transport.close()

    connections = [await Connection.to(port) for _ in range(clients)]
    start = perf_counter()
    await asyncio.gather(*map(client, connections))
    return perf_counter() - start, latencies, answers


def _agrees(task: str, body: bytes, expected: Any) -> bool:
    answer = json.loads(body)
    if task == "classify":
        return answer[0][0] == {"label": expected.label, "score": expected.score}
    if task == "tag":
        return [tuple(found.values()) for found in answer] == [
            (span.label, span.score, span.text, span.start, span.end) for span in expected.entities
        ]
    return (answer["translatedText"] if task == "translate" else answer["choices"][0]["text"]) == expected.text


def _report(results: dict[str, Figures]) -> str:
    lines = ["| Task | Clients | Speed | Median ms | 99th percentile ms |", "|---|---|---|---|---|"]
    for task, figures in results.items():
        for clients in CLIENTS:
            median, worst = 1000 * np.percentile(figures[f"latency {clients}"], [50, 99])
            speed, unit = np.median(figures[f"speed {clients}"]), "tokens/s" if task == "generate" else "sentences/s"
            lines.append(f"| {task} | {clients} | {speed:,.0f} {unit} | {median:.1f} | {worst:.1f} |")
    lines += [
        "",
        "| Task | In process, one call | 16 clients' share | The same, with 16 texts a request "
        "| In process, calls of 16 | 16 clients' share | Added for one client, ms | Same answers |",
        "|---|---|---|---|---|---|---|---|",
    ]
    for task, figures in results.items():
        speed, lists, whole, parts = (
            np.median(figures[key]) for key in ("speed 16", "lists", "one call", "calls of 16")
        )
        lines.append(
            f"| {task} | {whole:,.0f} | {speed / whole:.0%} | {lists / whole:.0%} | {parts:,.0f} | {speed / parts:.0%} "
            f"| {1000 * np.median(figures['added']):.2f} | {sum(figures['same']):,} of {len(figures['same']):,} |"
        )
    return "\n".join(lines)


if __name__ == "__main__":
    main()
