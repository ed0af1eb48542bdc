"""Lookup of stem positions in one application's text."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from triage_model.explanation.types import Span
from triage_model.text.tokenization import AnalyzedChunk
from triage_model.text.words import iter_stem_spans


class SpanIndex:
    """Indexes the first row of `chunk`.

    If `chunk` was adapted from the chunk `source`, methods take the fields of `chunk` and return
    spans in the fields of `source`.
    """

    def __init__(self, chunk: AnalyzedChunk, source: AnalyzedChunk | None = None) -> None:
        self.chunk = chunk
        self.source = source or chunk
        self.text_by_field: dict[str, str] = {
            field: self.source[field].raw_texts[0].as_py() for field in self.source.schema.text_keys
        }
        self._stem_spans = {
            field: list(iter_stem_spans(text)) for field, text in self.text_by_field.items()
        }
        self._stem_positions: dict[tuple[str, str], list[int]] = defaultdict(list)
        for field, stems in self._stem_spans.items():
            for position, (stem, _, _) in enumerate(stems):
                self._stem_positions[field, stem].append(position)

    def find_stems(self, fields: Iterable[str], stem_ids: Iterable[int]) -> tuple[Span, ...]:
        """Return the spans of `stem_ids`, which index the chunk's lexicon, in `fields`."""
        stems = [self.chunk.lexicon.stems[stem_id] for stem_id in sorted(stem_ids)]
        return tuple(
            span for field in fields for stem in stems for span in self.find_phrase(field, [stem])
        )

    def find_phrase(self, field: str, phrase: Sequence[str]) -> tuple[Span, ...]:
        """Return the spans in `field` where the stems of `phrase` occur consecutively."""
        runs = (
            (key, self._stem_spans[key][position : position + len(phrase)])
            for key in self.chunk.schema.get_source_keys(field)
            for position in self._stem_positions.get((key, phrase[0]), ())
        )
        return tuple(
            Span(key, run[0][1], run[-1][2])
            for key, run in runs
            if [stem for stem, _, _ in run] == list(phrase)
        )
