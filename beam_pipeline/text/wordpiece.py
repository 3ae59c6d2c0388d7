"""BERT's tokenizer, from the `tokenizers` library."""

import functools
from typing import Any

import pyarrow as pa

from beam_pipeline.text.tokens import stripped
from beam_pipeline.text.vocabulary import Vocabulary

_KEPT_WHOLE = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_UNKNOWN = "[UNK]"
_LONGEST_WORD = 100


def wordpiece_ids(texts: pa.Array, vocabulary: Vocabulary) -> pa.Array:
    # Not encode_batch: the workers are forked and already fill the cores, so its threads could only do harm.
    encode = _tokenizer(vocabulary).encode
    rows = [encode(text, add_special_tokens=False).ids for text in stripped(texts).to_pylist()]
    return pa.array(rows, pa.large_list(pa.int32()))


@functools.lru_cache(maxsize=4)
def _tokenizer(vocabulary: Vocabulary) -> Any:
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

    index, unknown = dict(vocabulary.index), vocabulary.special("unk") or 0
    token = vocabulary.tokens[unknown] if index.get(vocabulary.tokens[unknown]) == unknown else f" {_UNKNOWN}"
    index[token] = unknown
    tokenizer = Tokenizer(models.WordPiece(index, unk_token=token, max_input_chars_per_word=_LONGEST_WORD))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.add_special_tokens([each for each in _KEPT_WHOLE if each in index])
    # Only from version 1 on must it be compiled. We allow an older one, since transformers needs that.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
