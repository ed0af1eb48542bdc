"""Chunked, multithreaded processing of a batch's text."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from triage_model.data.batch import Batch
from triage_model.parallel.execution import map_in_threads
from triage_model.progress import Progress
from triage_model.text.tokenization import AnalyzedChunk, TokenizedChunk, tokenize_batch

T = TypeVar("T")
# Smaller than in scoring: building a large lexicon holds the GIL while the GUI is in use.
_BLOCK_ROWS = 20_000


@dataclass(frozen=True)
class ChunkTask(Generic[T]):
    """A function that `map_chunks` also applies to each chunk, and its `results` in row order."""

    function: Callable[[AnalyzedChunk], T]
    results: list[T] = field(default_factory=list)


def map_chunks(
    function: Callable[[AnalyzedChunk], T],
    batch: Batch,
    progress: Progress,
    stage: str,
    extra_task: ChunkTask[Any] | None = None,
) -> Iterator[T]:
    """Yield the result of `function` for each chunk of `batch`, in row order."""

    def process_chunk(tokenized_chunk: TokenizedChunk) -> tuple[T, object]:
        chunk = AnalyzedChunk(tokenized_chunk)
        return function(chunk), extra_task.function(chunk) if extra_task else None

    processed_count = 0
    for block in batch.iter_chunks(_BLOCK_ROWS):
        block_progress = progress.create_subrange(
            processed_count / len(batch), (processed_count + len(block)) / len(batch)
        )
        tokenized_chunks = tokenize_batch(block, block_progress.create_subrange(0, 0.4))
        for result, extra_result in map_in_threads(
            process_chunk, tokenized_chunks, block_progress.create_subrange(0.4, 1), stage
        ):
            if extra_task:
                extra_task.results.append(extra_result)
            yield result
        processed_count += len(block)
    progress.report_stage(stage, 1)
