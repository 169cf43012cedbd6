"""Overload with disconnects and bad requests, on synthetic text. Run: python -m benchmarks.serving.soak"""

import argparse
import asyncio
import random
import urllib.request
from collections import Counter
from pathlib import Path
from time import monotonic

import uvloop

from benchmarks.serving.client import HOST, MODELS, Connection, Running, memory_megabytes, post, request, serving

WORDS = Path(__file__).parents[1].joinpath("inference", "prompts.txt").read_text(encoding="utf-8").split()
LOOKS = 10
LEFT, CUT_OFF = "left early", "cut off"

BAD = [
    post("/v1/completions", b'{"prompt": '),
    post("/v1/completions", b"[" * 5000),
    post("/v1/completions", b'{"prompt": [99999999]}'),
    post("/v1/completions", b'{"prompt": "a", "temperature": NaN}'),
    post("/v1/completions", b'{"prompt": "a", "model": "missing"}'),
    post("/v1/chat/completions", b'{"messages": []}'),
    request("generate", "word " * 3000),
    post("/models/classify", b'{"inputs": "\\ud800"}'),
    post("/models/tag", b'{"inputs": "\xff\xfe"}'),
    post("/models/tag", b'{"inputs": "a"}', host="elsewhere.invalid"),
    post("/translate", b'{"q": 7}'),
    post("/nowhere", b""),
    request("classify", "a" * (1 << 20)),
    b"not HTTP\r\n\r\n",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.serving.soak", description=__doc__)
    parser.add_argument("--translator", help="the folder of a model that translates English into Hindi")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--clients", type=int, default=400)
    parser.add_argument("--queue", default="64", help="the server's option; with fewer than the clients, it fills")
    arguments = parser.parse_args()
    models = MODELS | ({"translate": arguments.translator} if arguments.translator else {})
    with serving(models, "--queue", arguments.queue) as server:
        counts = uvloop.run(_soak(server, list(models), arguments.seconds, arguments.clients))
        with urllib.request.urlopen(f"http://{HOST}:{server.port}/metrics") as answer:
            lines = answer.read().decode().splitlines()
    # The server's own count includes the failures that no client stayed to see.
    failed = sum(float(line.split()[-1]) for line in lines if "_count{" in line and 'status="5' in line)
    stuck = sum(float(line.split()[-1]) for line in lines if line.startswith("heedful_requests_in_progress"))
    print(f"\n5xx: {failed:.0f}. Still in progress after the clients left: {stuck:.0f}.", end=" ")
    print(f"Exit status on SIGTERM: {server.process.returncode}.")
    raise SystemExit(bool(failed or stuck or counts[CUT_OFF] or counts["failed stream"] or server.process.returncode))


async def _soak(server: Running, tasks: list[str], seconds: float, clients: int) -> Counter[str]:
    counts: Counter[str] = Counter()
    start = monotonic()
    crowd = [asyncio.create_task(_client(server.port, tasks, random.Random(seed), counts)) for seed in range(clients)]
    print("| Seconds | Memory, MB | Outcomes so far |\n|---|---|---|")
    for look in range(LOOKS + 1):
        await asyncio.sleep(start + seconds * look / LOOKS - monotonic())
        outcomes = ", ".join(f"{outcome}: {count:,}" for outcome, count in sorted(counts.items()))
        print(f"| {monotonic() - start:.0f} | {memory_megabytes(server.process.pid):,.0f} | {outcomes} |", flush=True)
    for client in crowd:
        if not client.cancel():
            client.result()
    await asyncio.sleep(3)
    return counts


async def _client(port: int, tasks: list[str], chance: random.Random, counts: Counter[str]) -> None:
    while True:
        message = chance.choice(BAD) if chance.random() < 0.15 else _good_request(chance.choice(tasks), chance)
        patience = chance.expovariate(3) if chance.random() < 0.25 else None
        if patience and chance.random() < 0.2:
            message = message[: len(message) // 2]
        connection = await Connection.to(port)
        try:
            status, body = await asyncio.wait_for(connection.send(message), patience)
            counts["failed stream" if b'data: {"error"' in body else str(status or CUT_OFF)] += 1
        except TimeoutError:
            counts[LEFT] += 1
        finally:
            connection.transport.abort()
        await asyncio.sleep(chance.random())


def _good_request(task: str, chance: random.Random) -> bytes:
    def text(most: int) -> str:  # the numbers make words that no cache has seen
        return " ".join([*chance.choices(WORDS, k=chance.randint(1, most)), f"n{chance.getrandbits(24)}."])

    kind = chance.random()
    if task == "generate":
        scoring = {"echo": True, "logprobs": 5} if 0.05 < kind < 0.1 else {}
        sampling = {"temperature": chance.choice([0, 0.8, chance.random()]), "stream": chance.random() < 0.5}
        return request(task, text(20), max_tokens=chance.randint(1, 600 if kind < 0.03 else 48), **scoring, **sampling)
    if kind < 0.02:
        return request(task, " ".join(text(25) for _ in range(chance.randint(20, 200))))
    return request(task, [text(25) for _ in range(chance.randint(2, 20))] if kind < 0.1 else text(25))


if __name__ == "__main__":
    main()
