"""What is known of a token before training: the pretrained encoder's idea of its meaning, and its spelling."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from heedful.blocks.layout import Integers
from heedful.text.narrowing import spellings, unmarked
from heedful.text.tokenizer import Tokenizer

_FIRST_LETTERS, _LAST_LETTERS, _CODE_WIDTH = 6, 2, 24


def token_features(meanings: Tensor, tokenizer: Tokenizer) -> Tensor:
    """One row per token, with numbers of about unit size."""
    meanings = F.normalize(meanings - meanings.mean(0)) * meanings.shape[1] ** 0.5
    return torch.cat([meanings.bfloat16(), _spelling_codes(spellings(tokenizer)).bfloat16()], 1)


def borrowed_meanings(own: Tokenizer, pretrained: Tokenizer, table: Tensor, texts: Sequence[str]) -> Tensor:
    """For each of our tokens, the mean embedding of the pretrained tokens that cover the same characters."""
    ours, theirs = _token_at_each_character(own, texts), _token_at_each_character(pretrained, texts)
    both = (ours >= 0) & (theirs >= 0)
    pairs, counts = np.unique(ours[both] * len(table) + theirs[both], return_counts=True)
    rows, columns = map(torch.from_numpy, np.divmod(pairs, len(table)))
    centred = table[columns] - table[columns].mean(0)
    return table.new_zeros(own.size, table.shape[1]).index_add_(0, rows, centred * torch.from_numpy(counts)[:, None])


def _token_at_each_character(tokenizer: Tokenizer, texts: Sequence[str]) -> Integers:
    tokens = [[-1] * len(text) for text in texts]
    for row, (ids, spans) in zip(tokens, tokenizer.encode_with_offsets(texts), strict=True):
        for token, (start, end) in zip(ids, spans, strict=True):
            row[start:end] = [token] * (end - start)
    return np.concatenate(tokens, dtype=np.int64, casting="unsafe")


def _spelling_codes(spelt: list[str]) -> Tensor:
    """A fixed random vector for each of a token's first and last letters. Names are written by their sound."""
    bare = [unmarked(spelling) for spelling in spelt]
    slots = (
        f"{letters[:_FIRST_LETTERS]:{_FIRST_LETTERS}}{letters[-_LAST_LETTERS:]:>{_LAST_LETTERS}}"
        for letters in map(str.lower, bare)
    )
    letters, numbers = np.unique(np.frombuffer("".join(slots).encode("utf-32-le"), np.uint32), return_inverse=True)
    codes = torch.randn(len(letters), _CODE_WIDTH) * torch.from_numpy(letters != ord(" "))[:, None]
    return codes[torch.from_numpy(numbers)].reshape(len(spelt), -1)
