"""Checks of an essay's language, length, spelling and capitalisation."""

import re
from collections.abc import Iterator
from functools import reduce
from itertools import groupby
from operator import add

import numpy as np
import pyarrow.compute as pc

from triage_app.core.checks.findings import CheckResult, Finding
from triage_app.core.checks.flags import CheckFlag
from triage_app.core.checks.policy.token_features import build_token_array, match_pattern
from triage_app.core.programme import CLASSROOM_PROGRAMME, Programme
from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.data.batch import Batch
from triage_model.data.missing_text import mask_missing_text
from triage_model.data.schema import DEFAULT_SCHEMA
from triage_model.explanation.types import Span
from triage_model.text.mentions import count_row_entries
from triage_model.text.spelling import load_english_dictionary
from triage_model.text.tokenization import AnalyzedChunk
from triage_model.text.vocabulary import Lexicon
from triage_model.text.words import STOP_STEMS

_MIN_LETTER_COUNT = 50
_MAX_COUNTED_LETTERS_PER_WORD = 6
_MIN_FOREIGN_LETTER_FRACTION = 0.4
_MIN_ENGLISH_STOP_WORD_FRACTION = 0.2
_MIN_MISSPELLING_COUNT = 4
_MIN_LOWER_CASE_MISSPELLING_COUNT = 7
_MIN_MISSPELLING_FRACTION = 0.02
# A Cyrillic letter or Greek omicron in a Latin word looks normal, and hides it from other checks.
_HOMOGLYPH_PATTERN = r"[A-Za-z][\p{Cyrillic}\x{39f}\x{3bf}]|[\p{Cyrillic}\x{39f}\x{3bf}][A-Za-z]"
_MIN_UPPERCASE_WORDS = 10
_MIN_UPPERCASE_FRACTION = 0.2
SHORT_ESSAY_CHARS = 200
_SHORT_ESSAY_MEDIAN_FRACTION = 0.25
_MIN_MEDIAN_ANSWER_CHARS = 60
# Of a batch, over all its questions.
_MAX_SHORT_FRACTION = 0.06
_MIN_LENGTH_SAMPLE_ROWS = 10
_MAX_LENGTH_SAMPLE_ROWS = 5000


def check_missing_text(chunk: AnalyzedChunk) -> CheckResult:
    """Flag rows that have no letter or digit in any written field."""
    is_default = chunk.batch.schema.questions == DEFAULT_SCHEMA.questions
    message = "There is no title, essay or summary." if is_default else "No question is answered."
    finding = Finding(CheckFlag.NO_TEXT, message)
    return CheckResult(mask_missing_text(chunk.batch), lambda: [finding])


def check_language(chunk: AnalyzedChunk) -> CheckResult:
    """Flag rows with an essay that has many non-English letters and few English stop words."""
    # Letters are counted, not words, because some scripts have no spaces.
    letter_counts, foreign_letter_counts = chunk.lexicon.compute_cached(_count_letters)
    is_stop_word = chunk.lexicon.mask_stems(STOP_STEMS).astype(np.float32)
    is_flagged_by_field = {}
    for field in chunk.batch.schema.essay_keys:
        tokens, stems = chunk[field].tokens, chunk[field].stems
        total = tokens.sum_weights(letter_counts)
        is_foreign = (total >= _MIN_LETTER_COUNT) & (
            tokens.sum_weights(foreign_letter_counts) >= _MIN_FOREIGN_LETTER_FRACTION * total
        )
        # An English list of foreign names still contains stop words such as "the" and "of".
        is_flagged_by_field[field] = is_foreign & (
            stems.sum_weights(is_stop_word) < _MIN_ENGLISH_STOP_WORD_FRACTION * stems.lengths
        )

    def build_findings() -> Iterator[Finding]:
        schema = chunk.batch.schema
        flagged_fields = [field for field in schema.essay_keys if is_flagged_by_field[field][0]]
        subject = f"{schema.get_phrase(flagged_fields[0])} does"
        if len(flagged_fields) > 1:
            subject = "essays do" if schema.questions == DEFAULT_SCHEMA.questions else "answers do"
        message = f"The {subject} not seem to be in English, so the score is unreliable."
        yield Finding(
            CheckFlag.NOT_ENGLISH,
            message,
            tuple(_build_field_span(chunk, field) for field in flagged_fields),
        )

    return CheckResult(
        np.any([np.zeros(len(chunk), bool), *is_flagged_by_field.values()], axis=0), build_findings
    )


def compute_min_essay_lengths(
    batch: Batch, programme: Programme = CLASSROOM_PROGRAMME
) -> dict[str, float]:
    """Return the minimum length, in characters, of each essay field that most rows fill.

    Programmes differ in their essays and lengths, so the minimum depends on the batch's median.
    """
    sample = batch.take_rows(np.arange(0, len(batch), len(batch) // _MAX_LENGTH_SAMPLE_ROWS + 1))
    min_lengths: dict[str, float] = {}
    is_default_form = programme.is_classroom and batch.schema.has_default_questions
    for field in batch.schema.essay_keys:
        lengths = sample.applications[field].str.len().to_numpy()
        nonzero_lengths = lengths[lengths > 0]
        if not is_default_form:
            if min_length := _compute_min_answer_length(lengths, len(batch.schema.essay_keys)):
                min_lengths[field] = min_length
        elif len(nonzero_lengths) and 2 * len(nonzero_lengths) >= len(lengths):
            has_enough_rows = len(nonzero_lengths) >= _MIN_LENGTH_SAMPLE_ROWS
            relative_minimum = (
                _SHORT_ESSAY_MEDIAN_FRACTION * float(np.median(nonzero_lengths))
                if has_enough_rows
                else np.inf
            )
            min_lengths[field] = min(relative_minimum, SHORT_ESSAY_CHARS)
    return min_lengths


def _compute_min_answer_length(lengths: IntArray, question_count: int) -> float:
    """Return the minimum length of one question's answers, or 0 if it is optional or short.

    A question is optional if so many answers are below the minimum that they cannot be exceptions.
    """
    median = float(np.median(lengths)) if len(lengths) else 0
    min_length = min(_SHORT_ESSAY_MEDIAN_FRACTION * median, SHORT_ESSAY_CHARS)
    max_short_count = max(1, _MAX_SHORT_FRACTION * len(lengths) / question_count)
    if median < _MIN_MEDIAN_ANSWER_CHARS:
        return 0
    # Where short answers are common, an empty one may still be an exception.
    limits = (min_length, min_length / 2, 1)
    return next((limit for limit in limits if (lengths < limit).sum() <= max_short_count), 0)


def check_essay_length(chunk: AnalyzedChunk, min_lengths: dict[str, float]) -> CheckResult:
    """Flag rows with an essay shorter than its entry in `min_lengths`, in characters."""
    is_short_by_field = {
        field: pc.utf8_length(pc.utf8_trim_whitespace(chunk[field].raw_texts)).to_numpy() < length
        for field, length in min_lengths.items()
    }

    def build_findings() -> Iterator[Finding]:
        for field in (field for field in is_short_by_field if is_short_by_field[field][0]):
            word_count = int(chunk[field].tokens.lengths[0])
            detail = {0: "is empty", 1: "has only one word"}.get(
                word_count, f"has only {word_count} words"
            )
            spans = (_build_field_span(chunk, field),) if word_count else ()
            yield Finding(
                CheckFlag.SHORT_ESSAY,
                f"The {chunk.batch.schema.get_phrase(field)} {detail}.",
                spans,
            )

    return CheckResult(
        np.any([np.zeros(len(chunk), bool), *is_short_by_field.values()], axis=0), build_findings
    )


def check_spelling(chunk: AnalyzedChunk, is_english: BoolArray) -> CheckResult:
    """Flag English rows with many distinct misspelt words, or with any homoglyph."""
    lexicon = chunk.lexicon
    is_misspelt = lexicon.compute_cached(_detect_misspelt_tokens)
    # Count distinct stems, so that a repeated technical term is one error.
    misspelt_tokens = [
        chunk[field].tokens.filter_values(is_misspelt[chunk[field].tokens.values])
        for field in chunk.batch.schema.question_keys
    ]
    stems = [
        tokens.expand_values(lexicon.stem_ids_by_token).to_csr_counts(len(lexicon.stems))
        for tokens in misspelt_tokens
    ]
    error_counts = count_row_entries(reduce(add, stems))
    word_counts = sum(chunk[field].tokens.lengths for field in chunk.batch.schema.question_keys)
    is_homoglyph = lexicon.compute_cached(_detect_homoglyph_tokens)
    has_homoglyph = np.any(
        [
            chunk[field].tokens.sum_weights(is_homoglyph) > 0
            for field in chunk.batch.schema.question_keys
        ],
        axis=0,
    )

    def build_findings() -> Iterator[Finding]:
        if has_homoglyph[0]:
            message = "Some words contain look-alike letters of another alphabet."
            spans = tuple(_iter_marked_spans(chunk, is_homoglyph > 0))
        else:
            message = f"{error_counts[0]:,.0f} different words seem to be misspelt."
            spans = tuple(_iter_marked_spans(chunk, is_misspelt))
        yield Finding(CheckFlag.SPELLING, message, spans)

    # Without capitals, a name cannot be told from a misspelling.
    is_lower_case = np.all(
        [
            pc.utf8_is_lower(chunk[field].raw_texts).to_numpy(zero_copy_only=False)
            for field in chunk.batch.schema.essay_keys
        ],
        axis=0,
    )
    min_counts = np.maximum(
        np.where(is_lower_case, _MIN_LOWER_CASE_MISSPELLING_COUNT, _MIN_MISSPELLING_COUNT),
        _MIN_MISSPELLING_FRACTION * word_counts,
    )
    return CheckResult(is_english & (has_homoglyph | (error_counts >= min_counts)), build_findings)


def check_capitals(chunk: AnalyzedChunk) -> CheckResult:
    """Flag rows with an essay that has many upper-case words."""
    is_upper = chunk.lexicon.compute_cached(_detect_uppercase_tokens)
    is_flagged = np.zeros(len(chunk), bool)
    for field in chunk.batch.schema.essay_keys:
        tokens = chunk[field].tokens
        min_counts = np.maximum(_MIN_UPPERCASE_WORDS, _MIN_UPPERCASE_FRACTION * tokens.lengths)
        is_flagged |= tokens.sum_weights(is_upper.astype(np.float32)) >= min_counts

    def build_findings() -> Iterator[Finding]:
        spans = tuple(_iter_marked_spans(chunk, is_upper))
        yield Finding(CheckFlag.CAPITALS, "Much of the text is in capitals.", spans)

    return CheckResult(is_flagged, build_findings)


def _count_letters(lexicon: Lexicon) -> tuple[FloatArray, FloatArray]:
    """Return each token's letter count, in all words and in non-English words.

    URLs, hashtags and handles count as 0.
    """
    # Cap the length, so that one long invented word cannot outweigh the English around it.
    capped_lengths = [
        min(len(word), _MAX_COUNTED_LETTERS_PER_WORD) if word.isascii() else len(word)
        for word in lexicon.words
    ]
    lengths = np.array(capped_lengths, np.float32)
    is_unknown = load_english_dictionary().mask_unknown_stems(lexicon)[lexicon.stem_id_by_word]
    is_prose = np.array(
        ["/" not in token and token[:1] not in "#@" for token in lexicon.tokens], np.float32
    )
    words = lexicon.word_ids_by_token
    return words.sum_weights(lengths) * is_prose, words.sum_weights(lengths * is_unknown) * is_prose


def _detect_misspelt_tokens(lexicon: Lexicon) -> BoolArray:
    """Return a mask of misspelt tokens. Non-ASCII tokens are assumed to be foreign words."""
    is_misspelt = load_english_dictionary().count_misspellings(lexicon) > 0
    for token_id in np.flatnonzero(is_misspelt).tolist():
        is_misspelt[token_id] = lexicon.tokens[token_id].strip("“”").isascii()
    return is_misspelt


def _detect_homoglyph_tokens(lexicon: Lexicon) -> FloatArray:
    tokens = lexicon.compute_cached(build_token_array)
    return match_pattern(tokens, _HOMOGLYPH_PATTERN).astype(np.float32)


def _detect_uppercase_tokens(lexicon: Lexicon) -> BoolArray:
    tokens = lexicon.tokens
    return np.array(
        [token.isupper() and sum(map(str.isupper, token)) > 1 for token in tokens], bool
    )


def _build_field_span(chunk: AnalyzedChunk, field: str) -> Span:
    return Span(field, 0, len(chunk[field].raw_texts[0].as_py()))


def _iter_marked_spans(chunk: AnalyzedChunk, is_marked: BoolArray) -> Iterator[Span]:
    """Yield the spans of marked tokens in a single-row chunk, merging adjacent tokens."""
    marked = {chunk.lexicon.tokens[token_id] for token_id in np.flatnonzero(is_marked).tolist()}
    for field in chunk.batch.schema.question_keys:
        tokens = re.finditer(r"\S+", chunk[field].raw_texts[0].as_py())
        for is_marked_run, group in groupby(tokens, lambda token: token[0] in marked):
            if is_marked_run:
                run = list(group)
                yield Span(field, run[0].start(), run[-1].end())
