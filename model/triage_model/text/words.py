"""Word extraction, normalisation and stemming."""

import re
import threading
import unicodedata
from collections.abc import Iterable, Iterator

from Stemmer import Stemmer

from triage_model.text import english

# Letters are matched in runs: a group per letter holds the GIL for long on a huge word.
_WORD_PATTERN = re.compile(r"[^\W\d_]+[\u0300-\u036f]*(?:['\u2019]?[^\W\d_]+[\u0300-\u036f]*)*")
_ACCENT_PATTERN = re.compile(r"[\u0300-\u036f]")
_VERB_BY_IRREGULAR_FORM = {
    form: verb
    for verb, *forms in map(str.split, english.IRREGULAR_VERBS.split(","))
    for form in forms
}
_stemmer = Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def extract_words(text: str) -> list[str]:
    """Return the lower-case words of `text`, without accents and with contractions expanded."""
    if text.isascii() and text.isalpha() and (lower := text.lower()) != "cannot":
        return [lower]
    return [word for raw_word in _WORD_PATTERN.findall(text) for word in _normalize_word(raw_word)]


def stem_words(words: Iterable[str]) -> list[str]:
    """Return the stem of each word, reducing irregular verb forms too. Thread-safe."""
    with _stemmer_lock:
        stems: list[str] = _stemmer.stemWords(
            [_VERB_BY_IRREGULAR_FORM.get(word, word) for word in words]
        )
    return stems


def iter_stem_spans(text: str) -> Iterator[tuple[str, int, int]]:
    """Each stem of `text` in order, with the start and end of the word it came from."""
    for match in _WORD_PATTERN.finditer(text):
        for stem in stem_words(_normalize_word(match[0])):
            yield stem, match.start(), match.end()


def build_stem_set(words: str) -> frozenset[str]:
    """Return the stems of the whitespace-separated `words`."""
    return frozenset(stem_words(words.split()))


def is_content_stem(stem: str) -> bool:
    """Return whether `stem` is neither a stop word's stem nor a single character."""
    # Test the stem, so that "willing" is treated the same before and after lemmatising.
    return len(stem) > 1 and stem not in STOP_STEMS


def _normalize_word(raw_word: str) -> tuple[str, ...]:
    word = raw_word.lower()
    if not word.isascii():
        word = _ACCENT_PATTERN.sub("", unicodedata.normalize("NFKD", word)).replace("\u2019", "'")
    if word in english.CONTRACTIONS:
        return english.CONTRACTIONS[word]
    if "'" in word:
        for ending, expansion in english.CONTRACTION_SUFFIXES.items():
            if word.endswith(ending):
                return (*word.removesuffix(ending).replace("'", " ").split(), *expansion)
    return tuple(word.replace("'", " ").split())


STOP_STEMS = build_stem_set(english.STOP_WORDS)
