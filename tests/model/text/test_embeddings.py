import numpy as np
import pytest

from triage_model.errors import TriageError
from triage_model.text.embeddings import load_bundled_vectors, read_fasttext
from triage_resources import WORD_VECTORS_PATH


def get_neighbour_stems(vectors):
    return {
        (vectors.stems[first], vectors.stems[second]) for first, second in vectors.neighbour_pairs
    }


def test_bundled_vectors_are_small_and_have_synonyms():
    neighbours = get_neighbour_stems(load_bundled_vectors())
    assert {("laptop", "chromebook"), ("tablet", "ipad"), ("carpet", "rug")} <= neighbours
    assert ("laptop", "crayon") not in neighbours
    assert WORD_VECTORS_PATH.stat().st_size < 10_000_000


def test_read_fasttext_merges_by_stem(tmp_path):
    rng = np.random.default_rng(0)
    rows = {word: rng.normal(size=30) for word in ["the", "cats", "drum", "sea", "tree", ","]}
    rows["Kitten"] = rows["cats"] + 0.01
    lines = [f"{word} {' '.join(map(str, vector))} " for word, vector in rows.items()]
    path = tmp_path / "own.vec"
    path.write_text("\n".join(["7 30", *lines]))
    vectors = read_fasttext(path)
    assert vectors.stems == ["the", "cat", "drum", "sea", "tree", "kitten"]
    assert get_neighbour_stems(vectors) == {("cat", "kitten"), ("kitten", "cat")}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "line 1"),
        (b"\x89PNG\r\n", "line 1"),
        (b"2 3\ncat 1 2 3\ndog 1 2\n", "line 3"),
        (b"1 2\ncat 1 nan\n", "line 2"),
        (b"0 3\n", "no word vectors"),
    ],
)
def test_read_fasttext_reports_invalid_line(tmp_path, content, cause):
    path = tmp_path / "own.vec"
    path.write_bytes(content)
    with pytest.raises(TriageError, match=cause):
        read_fasttext(path)
