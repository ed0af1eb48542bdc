"""Rebuild the bundled dictionary: `python packaging/build_dictionary.py`.

It contains the stems of pyspellchecker's English words (MIT). Needs the `resources` extra.
"""

import gzip

from spellchecker import SpellChecker

from triage_model.text.english import CLASSROOM_WORDS
from triage_model.text.words import stem_words
from triage_resources import DICTIONARY_PATH


def main() -> None:
    words = [*SpellChecker().word_frequency.dictionary, *CLASSROOM_WORDS.split()]
    stems = sorted(set(stem_words(word for word in words if word.isalpha())))
    DICTIONARY_PATH.write_bytes(gzip.compress("\n".join(stems).encode(), mtime=0))
    print(f"{len(stems):,} stems")


if __name__ == "__main__":
    main()
