"""One peer on one row, in a process of its own. The last line printed is its time and score, as JSON."""

import argparse
import json
import time
from collections.abc import Sequence
from pathlib import Path

import torch
import transformers
from sklearn.linear_model import LogisticRegression

from heedful.data.examples import Columns, Labelled
from heedful.data.reading import read

from . import trainer
from .rows import ROWS, files


def frozen(base: str, train: Sequence[Labelled], test: Sequence[Labelled]) -> tuple[float, float]:
    """Logistic regression on unit-length sentence vectors, which are computed in batches of like length."""
    half = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    model = transformers.AutoModel.from_pretrained(base, dtype=torch.bfloat16 if half else torch.float32)

    @torch.no_grad()
    def vectors(examples: Sequence[Labelled]) -> torch.Tensor:
        rows = tokenizer([example.text for example in examples], truncation=True).input_ids
        sums = torch.empty(len(rows), model.config.hidden_size)
        for chosen in torch.tensor(list(map(len, rows))).argsort().split(64):
            batch = tokenizer.pad({"input_ids": [rows[row] for row in chosen]}, return_tensors="pt")
            sums[chosen] = (model(**batch).last_hidden_state.float() * batch.attention_mask[..., None]).sum(1)
        return torch.nn.functional.normalize(sums)

    began = time.perf_counter()
    head = LogisticRegression(C=100, max_iter=1000).fit(vectors(train), [example.label for example in train])
    seconds = time.perf_counter() - began
    return seconds, head.score(vectors(test), [example.label for example in test])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=["trainer", "frozen"])
    parser.add_argument("row", choices=ROWS)
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int)
    arguments = parser.parse_args()
    row, corpus = ROWS[arguments.row], ROWS[arguments.row].corpus
    train, test = (
        list(read(corpus.task, files(arguments.data, part), Columns(), None).examples)
        for part in (corpus.train, corpus.test)
    )
    transformers.set_seed(0)
    if arguments.engine == "frozen":
        seconds, score = frozen(row.base, train, test)
    else:
        run = getattr(trainer, corpus.task)
        seconds, score = run(row.base, train, test, schedule=row.trainer, max_steps=arguments.steps or -1)
    print(json.dumps({"seconds": seconds, "score": float(score)}))


if __name__ == "__main__":
    main()
