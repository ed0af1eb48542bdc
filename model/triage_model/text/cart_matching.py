"""Which cart lines the writing mentions. The cart check and new models share this verdict.

A *strong* match is a specific word for the line in the title, summary or project essay, or any
related word in the title or summary. Any other related word is a *weak* match: it counts only if
the project essay dwells on it, or if the writing is evidently about this cart.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from scipy.sparse import csr_array, vstack

from triage_model.array_types import BoolArray, FloatArray, IntArray
from triage_model.data.schema import TextRole
from triage_model.text import catalog
from triage_model.text.embeddings import WordVectors
from triage_model.text.mentions import mask_informative_stems
from triage_model.text.ragged import RaggedArray
from triage_model.text.tokenization import CART_LINES_FIELD, AnalyzedChunk, to_indicator_matrix
from triage_model.text.vocabulary import Lexicon
from triage_model.text.words import build_stem_set

_CATEGORIES = [
    [build_stem_set(words) for words in line.split("|")]
    for line in catalog.PRODUCT_CATEGORIES.strip().splitlines()
]
_MODIFIER_STEMS = build_stem_set(catalog.MODIFIER_WORDS)
_COMPUTER_STEMS = build_stem_set(catalog.COMPUTER_WORDS)
_SPECIFICATION_STEMS = build_stem_set(catalog.SPECIFICATION_WORDS)
_BOOK_STEMS = build_stem_set(catalog.BOOK_WORDS)
_NON_BOOK_STEMS = (
    build_stem_set(catalog.CONSUMABLE_WORDS).union(
        *(words for category in _CATEGORIES for words in category)
    )
    - _BOOK_STEMS
)
# The commonest stems of the word vectors are in essays by chance, so they are never specific.
_COMMON_STEM_COUNT = 1700
_MIN_PREFIX_LENGTH = 5
_MIN_WEAK_MATCH_COUNT = 3
_MAX_BOOK_PRICE = 30
_MIN_BULK_COST = 100
# Relation weights. A sum of fewer than this many related words stays below one specific word.
_SPECIFIC = 2**12
_ROLES = (TextRole.TITLE, TextRole.REQUEST, TextRole.BACKGROUND, TextRole.SUMMARY)
# Bit flags of the fields that have a stem. The project essay's count is in the bits above.
_IN_STUDENTS, _IN_HEADING, _IN_PROJECT = 1, 2, 8


@dataclass(frozen=True)
class CartMatches:
    """One entry for each cart line, then one for each cart that came summarised.

    A line that is neither mentioned nor unmentioned cannot be judged: it has no informative word,
    or may be the title of a requested book. `matched_stems` are the written words that mention it.
    """

    rows: IntArray
    costs: FloatArray
    is_mentioned: BoolArray
    is_unmentioned: BoolArray
    matched_stems: RaggedArray

    def compute_unmentioned_fractions(self, row_count: int) -> FloatArray:
        """Return each cart's unmentioned fraction: by cost, or without prices by lines."""
        costs = np.nan_to_num(self.costs).clip(0)
        weights = np.where(np.bincount(self.rows, costs, row_count)[self.rows] > 0, costs, 1)
        totals = np.bincount(self.rows, weights, row_count)
        unmentioned = np.bincount(self.rows, weights * self.is_unmentioned, row_count)
        return np.asarray(unmentioned / np.where(totals > 0, totals, 1))


def match_cart_lines(chunk: AnalyzedChunk, vectors: WordVectors) -> CartMatches:
    return chunk.compute_cached(_match_cart_lines, vectors)


def _match_cart_lines(chunk: AnalyzedChunk, vectors: WordVectors) -> CartMatches:
    batch, lexicon = chunk.batch, chunk.lexicon
    summarised = np.flatnonzero((batch.line_counts == 0) & (chunk["cart"].tokens.lengths > 0))
    rows = np.append(batch.lines["row"].to_numpy(), summarised)
    line_prices = batch.lines["price"].to_numpy()
    line_costs = batch.lines["quantity"].fillna(1).to_numpy() * line_prices
    cart_costs, mean_prices = (
        batch.get_numeric_column(name)[summarised] for name in ("total_cost", "mean_price")
    )
    costs = np.append(line_costs, cart_costs)
    prices = np.append(line_prices, np.where(np.isnan(mean_prices), cart_costs, mean_prices))
    # An entry for a summarised cart stands for all of its lines.
    lines_per_entry = batch.get_numeric_column("cart_lines")[rows] / np.bincount(rows)[rows]
    line_stems = chunk[CART_LINES_FIELD].content_indicators
    line_stems = _drop_specifications(
        csr_array(vstack([line_stems, chunk["cart"].content_indicators[summarised]])), lexicon
    )

    candidates = line_stems @ lexicon.compute_cached(_build_relations, vectors)
    is_mentioned, matched_stems = _judge_lines(candidates, rows, _locate_written_stems(chunk))

    def count_line_stems(stem_mask: BoolArray) -> FloatArray:
        return np.asarray(line_stems @ stem_mask.astype(np.float32))

    # "The Wild Robot" is a book, but thirty headphones are not.
    is_equipment = count_line_stems(lexicon.mask_stems(_NON_BOOK_STEMS)) > 0
    is_equipment &= costs / np.fmax(lines_per_entry, 1) >= _MIN_BULK_COST
    may_be_title = _mask_book_requests(chunk)[rows] & ~(prices > _MAX_BOOK_PRICE) & ~is_equipment
    is_judged = (count_line_stems(lexicon.compute_cached(_mask_item_stems)) > 0) & ~may_be_title
    return CartMatches(rows, costs, is_mentioned, is_judged & ~is_mentioned, matched_stems)


def _judge_lines(
    candidates: csr_array, rows: IntArray, locations: csr_array
) -> tuple[BoolArray, RaggedArray]:
    """`candidates` has each line's related stems, and `rows` its row of `locations`."""
    lines = np.repeat(np.arange(len(rows)), np.diff(candidates.indptr))
    flags = locations[rows[lines], candidates.indices] if len(lines) else np.zeros(0)
    flagged_indices = np.flatnonzero(flags)
    lines, flags = lines[flagged_indices], flags[flagged_indices].astype(np.int64)
    project_counts = flags // _IN_PROJECT
    is_strong = flags % _IN_PROJECT >= _IN_HEADING
    is_strong |= (candidates.data[flagged_indices] >= _SPECIFIC) & (project_counts > 0)
    is_evident = np.bincount(lines, is_strong, len(rows)) > 0
    is_evident |= np.bincount(lines, project_counts, len(rows)) >= _MIN_WEAK_MATCH_COUNT
    is_cart_evident = np.bincount(rows, is_evident, locations.shape[0]) > 0
    is_match = np.zeros(candidates.nnz, bool)
    is_match[flagged_indices] = is_cart_evident[rows[lines]]
    matched_stems = RaggedArray(candidates.indptr, candidates.indices).filter_values(is_match)
    return matched_stems.lengths > 0, matched_stems


def _locate_written_stems(chunk: AnalyzedChunk) -> csr_array:
    title, request, background, summary = map(chunk.join_roles, _ROLES)
    return csr_array(
        reduce(
            add,
            (
                _IN_HEADING * (title.content_indicators + summary.content_indicators),
                _IN_STUDENTS * background.content_indicators,
                _IN_PROJECT * request.content_counts,
            ),
        )
    )


def _drop_specifications(line_stems: csr_array, lexicon: Lexicon) -> csr_array:
    is_computer = line_stems @ lexicon.mask_stems(_COMPUTER_STEMS).astype(np.float32) > 0
    stems = RaggedArray(line_stems.indptr, line_stems.indices)
    is_specification = lexicon.mask_stems(_SPECIFICATION_STEMS).take(stems.values)
    kept = stems.filter_values(~(is_specification & np.repeat(is_computer, stems.lengths)))
    return kept.to_occurrence_matrix(len(lexicon.stems))


def _mask_book_requests(chunk: AnalyzedChunk) -> BoolArray:
    """Nobody lists every book they ask for, and a title's words do not say that it is one."""
    is_book = chunk.lexicon.mask_stems(_BOOK_STEMS).astype(np.float32)
    title, request, background, summary = (
        chunk.join_roles(role).content_counts @ is_book for role in _ROLES
    )
    return np.asarray((title + summary > 0) | (request + background / 2 >= 2))


def _mask_item_stems(lexicon: Lexicon) -> BoolArray:
    is_informative = lexicon.compute_cached(mask_informative_stems) & lexicon.is_content
    return is_informative & ~lexicon.mask_stems(_MODIFIER_STEMS)


def _build_relations(lexicon: Lexicon, vectors: WordVectors) -> csr_array:
    """Return weights from each stem of a cart line to the stems that a teacher may write."""
    names, broad_names, catalog_words = (
        csr_array(np.array([lexicon.mask_stems(stems) for stems in column]), dtype=np.float32)
        for column in zip(*_CATEGORIES, strict=True)
    )
    members = names + broad_names + catalog_words
    is_name, is_broad_name, is_member = (
        matrix.sum(axis=0) > 0 for matrix in (names, broad_names, members)
    )
    ranks = lexicon.compute_cached(vectors.find_rows)
    is_common = ((ranks >= 0) & (ranks < _COMMON_STEM_COUNT) | is_broad_name) & ~is_name
    items = _to_diagonal(lexicon.compute_cached(_mask_item_stems))
    same_words = items @ _relate_prefixes(lexicon) @ items
    neighbours = items @ lexicon.compute_cached(vectors.build_neighbour_matrix) @ items
    # Between listed products the categories decide: a tablet is close to a laptop, but not one.
    neighbours -= _to_diagonal(is_member) @ neighbours @ _to_diagonal(is_member)
    specific = same_words @ _to_diagonal(~is_common) + (names + catalog_words).T @ names
    related = same_words + neighbours + members.T @ (names + broad_names)
    return csr_array(
        _SPECIFIC * to_indicator_matrix(csr_array(specific))
        + to_indicator_matrix(csr_array(related))
    )


def _relate_prefixes(lexicon: Lexicon) -> csr_array:
    """Join each stem to itself, "calculaters" to "calculator", and "chrome" to "Chromebook"."""
    pairs: list[tuple[int, int]] = []
    prefix_ids: list[int] = []
    # Stems are sorted, so the prefixes of a stem are on this stack when it is reached.
    for stem_id, stem in enumerate(lexicon.stems):
        while prefix_ids and not stem.startswith(lexicon.stems[prefix_ids[-1]]):
            prefix_ids.pop()
        pairs += [(prefix_id, stem_id) for prefix_id in prefix_ids]
        if len(stem) >= _MIN_PREFIX_LENGTH:
            prefix_ids.append(stem_id)
    first, second = np.array(pairs, int).reshape(-1, 2).T
    shape = (len(lexicon.stems),) * 2
    prefixes = csr_array((np.ones(len(pairs), np.float32), (first, second)), shape=shape)
    return csr_array(prefixes + prefixes.T + _to_diagonal(np.ones(shape[0], bool)))


def _to_diagonal(mask: BoolArray) -> csr_array:
    indices = np.flatnonzero(mask)
    return csr_array(
        (np.ones(len(indices), np.float32), (indices, indices)), shape=(len(mask),) * 2
    )
