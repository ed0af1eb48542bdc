"""Rebuild the bundled word vectors: `python packaging/build_word_vectors.py`.

Each word is encoded separately by sentence-transformers/all-MiniLM-L6-v2 (Apache-2.0), in its
ONNX form from huggingface.co. Needs the `resources` extra.
"""

import numpy as np
from huggingface_hub import hf_hub_download
from spellchecker import SpellChecker
from tokenizers import CompiledTokenizer, Tokenizer

from triage_model.array_types import FloatArray
from triage_model.text.embeddings import WordVectors
from triage_model.text.english import CLASSROOM_WORDS
from triage_model.text.words import stem_words
from triage_resources import WORD_VECTORS_PATH

ENCODER_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
DICTIONARY_WORD_COUNT = 50_000
# The frequency rank at which classroom words are inserted. A word's rank determines its weight.
CLASSROOM_RANK = 5_000
# Without context the encoder picks the wrong sense of these words, so their gloss is encoded.
GLOSSES = {
    "beaker": "glass beaker flask",
    "carpet": "carpet rug",
    "chromebook": "laptop computer",
    "crayola": "crayons markers",
    "expo": "whiteboard marker",
    "hokki": "stool chair",
    "ipad": "ipad tablet",
    "kindle": "kindle tablet",
    "macbook": "macbook laptop",
    "osmo": "tablet game",
    "ozobot": "robot",
    "rug": "rug carpet",
    "sharpie": "marker pen",
    "sphero": "robot",
    "stool": "chair seat stool",
    "tablet": "tablet computer",
    "toner": "printer ink toner",
    "ukulele": "ukulele guitar",
}


def build_word_list(tokenizer: CompiledTokenizer) -> list[str]:
    """Return the encoder's vocabulary in frequency order, followed by common dictionary words."""
    vocabulary = tokenizer.get_vocab()
    encoder_words = [
        word for word in sorted(vocabulary, key=vocabulary.__getitem__) if len(word) > 1
    ]
    dictionary_counts = SpellChecker().word_frequency.dictionary.most_common(DICTIONARY_WORD_COUNT)
    classroom_words = [*CLASSROOM_WORDS.split(), *GLOSSES]
    words = [
        "a",
        "i",
        *encoder_words[:CLASSROOM_RANK],
        *classroom_words,
        *encoder_words[CLASSROOM_RANK:],
    ]
    words += [word for word, _ in dictionary_counts]
    return [word for word in dict.fromkeys(words) if word.isascii() and word.isalpha()]


def encode_words(words: list[str], tokenizer: CompiledTokenizer) -> FloatArray:
    import onnxruntime  # After `triage_model`, which disables its telemetry.

    session = onnxruntime.InferenceSession(hf_hub_download(ENCODER_REPOSITORY, "onnx/model.onnx"))
    tokens = [tokenizer.encode(word, padding=None).ids for word in words]
    lengths = np.array([len(token_ids) for token_ids in tokens])
    vectors = np.zeros((len(words), 384), np.float32)
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        for batch_rows in np.array_split(rows, 1 + len(rows) // 512):
            ids = np.array([tokens[row] for row in batch_rows])
            inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            vectors[batch_rows] = session.run(None, inputs)[0].mean(axis=1)
    return vectors


def main() -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER_REPOSITORY, "tokenizer.json")).compile()
    words = build_word_list(tokenizer)
    glosses = dict(zip(stem_words(GLOSSES), GLOSSES.values(), strict=True))
    texts = [glosses.get(stem, word) for word, stem in zip(words, stem_words(words), strict=True)]
    vectors = WordVectors.from_word_vectors(words, encode_words(texts, tokenizer))
    vectors.save_npz(WORD_VECTORS_PATH)
    print(f"{len(vectors.stems):,} stems, {WORD_VECTORS_PATH.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
