"""Pretrained word embeddings, one per stem."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from triage_model.array_types import FloatArray, IntArray
from triage_model.errors import InputError
from triage_model.text.vocabulary import Lexicon, map_to_ids
from triage_model.text.words import extract_words, stem_words
from triage_resources import WORD_VECTORS_PATH

EMBEDDING_DIMENSIONS = 384
# Coarse quantisation costs no accuracy, and compresses to about four bits per value.
_QUANTIZATION_LEVELS = 15
MAX_STEM_COUNT = 40_000
_MAX_NEIGHBOURS = 12
_MIN_NEIGHBOUR_COSINE = 0.6


@dataclass(frozen=True, eq=False)
class WordVectors:
    """`table` holds quantised unit vectors, with dimensions in order of descending variance.

    `weights` down-weight frequent words. `neighbour_pairs` has the row pairs of similar stems.
    """

    stems: list[str]
    table: IntArray
    weights: FloatArray
    neighbour_pairs: IntArray = field(metadata={"key": "near"})

    @classmethod
    def from_word_vectors(cls, words: list[str], vectors: FloatArray) -> "WordVectors":
        """Build from lower-case `words`, most frequent first, and `vectors` of any dimension."""
        row_by_stem: dict[str, int] = {}
        rows = np.array(
            [row_by_stem.setdefault(stem, len(row_by_stem)) for stem in stem_words(words)]
        )
        # Vector files have no frequencies, so estimate them with Zipf's law.
        frequency = 0.1 / np.arange(1, len(words) + 1)
        word_frequencies = csr_array((frequency, (rows, np.arange(len(words)))))[:MAX_STEM_COUNT]
        centred = normalize_rows(word_frequencies @ normalize_rows(vectors))
        centred -= centred.mean(axis=0)
        axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :EMBEDDING_DIMENSIONS]
        unit_vectors = normalize_rows(centred @ axes).astype(np.float32)
        max_magnitudes = np.abs(unit_vectors).max(axis=1, keepdims=True).clip(1e-9)
        table = np.rint(unit_vectors * _QUANTIZATION_LEVELS / max_magnitudes)
        weights = 1e-3 / (1e-3 + word_frequencies.sum(axis=1))
        stems = list(row_by_stem)[:MAX_STEM_COUNT]
        return cls(
            stems,
            table.astype(np.int8),
            weights.astype(np.float16),
            _find_neighbour_pairs(unit_vectors),
        )

    @property
    def dimensions(self) -> int:
        return int(self.table.shape[1])

    @cached_property
    def _row_by_stem(self) -> dict[str, int]:
        return {stem: row for row, stem in enumerate(self.stems)}

    def find_rows(self, lexicon: Lexicon) -> IntArray:
        """Return the table row of each stem in `lexicon`, or -1."""
        return map_to_ids(lexicon.stems, self._row_by_stem)

    def compute_weighted_vectors(self, lexicon: Lexicon) -> FloatArray:
        """Return a weighted vector per stem in `lexicon`; zero for an unknown stem."""
        rows = lexicon.compute_cached(self.find_rows)
        weights = np.where(rows < 0, 0, self.weights[rows]).astype(np.float32)
        return normalize_rows(self.table[rows].astype(np.float32)) * weights[:, None]

    def pool_vectors(self, counts: csr_array, lexicon: Lexicon) -> FloatArray:
        """Sum each text's vectors, weighted by the square root of `counts`."""
        sums: FloatArray = counts.sqrt() @ lexicon.compute_cached(self.compute_weighted_vectors)
        return sums

    def build_neighbour_matrix(self, lexicon: Lexicon) -> csr_array:
        """Return a (stems, stems) matrix that is 1 where two stems are neighbours."""
        stem_by_row = np.full(len(self.stems) + 1, -1, np.int32)
        stem_by_row[lexicon.compute_cached(self.find_rows)] = np.arange(len(lexicon.stems))
        pairs = stem_by_row[self.neighbour_pairs]
        first, second = pairs[(pairs >= 0).all(axis=1)].T
        shape = (len(lexicon.stems),) * 2
        return csr_array((np.ones(len(first), np.float32), (first, second)), shape=shape)

    def save_npz(self, path: Path) -> None:
        stems = np.frombuffer("\n".join(self.stems).encode(), np.uint8)
        np.savez_compressed(
            path, stems=stems, table=self.table, weights=self.weights, near=self.neighbour_pairs
        )


@cache
def load_bundled_vectors() -> WordVectors:
    """Load the word vectors that are distributed with Triage."""
    with np.load(WORD_VECTORS_PATH) as saved:
        stems = saved["stems"].tobytes().decode().split("\n")
        return WordVectors(stems, saved["table"], saved["weights"], saved["near"])


def read_fasttext(path: Path) -> WordVectors:
    """Read the most frequent words of a fastText `.vec` file, which lists them first."""
    vector_by_word: dict[str, FloatArray] = {}
    line_number = 1
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            _, dimension_count = map(int, file.readline(100).split())
            for line in file:
                line_number += 1
                word, _, values = line.partition(" ")
                if extract_words(word) == [word.lower()] and word.lower() not in vector_by_word:
                    vector = np.array(values.split(), np.float32).reshape(dimension_count)
                    vector_by_word[word.lower()] = np.asarray_chkfinite(vector)
                if len(vector_by_word) == 2 * MAX_STEM_COUNT:
                    break
    except OSError as error:
        raise InputError(f"{path} could not be read: {error.strerror}.") from error
    except ValueError as error:
        expected = (
            "a word and its numbers" if line_number > 1 else "the counts of words and dimensions"
        )
        raise InputError(
            f"{path.name} is not a fastText .vec file: line {line_number} should hold {expected}."
        ) from error
    if not vector_by_word or not dimension_count:
        raise InputError(f"{path.name} holds no word vectors.")
    return WordVectors.from_word_vectors(
        list(vector_by_word), np.array(list(vector_by_word.values()))
    )


def normalize_rows(vectors: FloatArray) -> FloatArray:
    """Scale each row to unit L2 norm. Zero rows stay zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    unit_vectors: FloatArray = vectors / np.maximum(lengths, 1e-12)[:, None]
    return unit_vectors


def _find_neighbour_pairs(unit_vectors: FloatArray) -> IntArray:
    pairs = []
    for start in range(0, len(unit_vectors), 1000):
        cosines = unit_vectors[start : start + 1000] @ unit_vectors.T
        rows, neighbours = np.nonzero(cosines >= _MIN_NEIGHBOUR_COSINE)
        order = np.lexsort((-cosines[rows, neighbours], rows))
        rows, neighbours = rows[order], neighbours[order]
        ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
        pairs.append(np.column_stack([rows + start, neighbours])[ranks <= _MAX_NEIGHBOURS])
    neighbour_pairs = np.vstack(pairs)
    neighbour_pairs = neighbour_pairs[neighbour_pairs[:, 0] != neighbour_pairs[:, 1]]
    return np.unique(np.vstack([neighbour_pairs, neighbour_pairs[:, ::-1]]), axis=0).astype(
        np.uint16
    )
