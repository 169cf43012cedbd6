"""chrF++ and BLEU, from sacreBLEU."""

from collections.abc import Sequence
from typing import Any, Unpack

import regex

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.examples import Pair
from heedful.tasks.translate.predict import TranslateOptions, translate

# sacreBLEU's default tokeniser knows only ASCII punctuation, so it would leave a danda stuck to its word.
_TOKENISERS = {
    "zh": regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]"),
    "13a": regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}]"),
}
_LETTER = regex.compile(r"\p{L}")


def evaluate(
    checkpoint: Checkpoint,
    examples: Sequence[Pair],
    predictions: list[Any] | None = None,
    **options: Unpack[TranslateOptions],
) -> dict[str, Any]:
    results = translate(checkpoint, [pair.source for pair in examples], **options)
    if predictions is not None:
        predictions += results
    scores = corpus_scores([result.text for result in results], [pair.target for pair in examples])
    return {"examples": len(examples), **scores, "flagged": sum(bool(result.flags) for result in results)}


def corpus_scores(outputs: Sequence[str], references: Sequence[str]) -> dict[str, Any]:
    from sacrebleu.metrics import BLEU, CHRF  # slow to import, and no prediction needs it

    chrf, bleu = CHRF(word_order=2), BLEU(tokenize=bleu_tokeniser(references), force=True)
    return {
        "chrf++": chrf.corpus_score(outputs, [references]).score,
        "bleu": bleu.corpus_score(outputs, [references]).score,
        "signatures": {"chrf++": str(chrf.get_signature()), "bleu": str(bleu.get_signature())},
    }


def bleu_tokeniser(references: Sequence[str]) -> str:
    """By the script that most of the references' letters are in: `intl` for Hindi, `13a` for German."""
    text = "".join(references[:: max(len(references) // 200, 1)])
    letters = len(_LETTER.findall(text))
    return next((name for name, script in _TOKENISERS.items() if 2 * len(script.findall(text)) > letters), "intl")
