"""Input size limits. Each is far above real use."""

MAX_APPLICATION_ROWS = 2_000_000
MAX_CART_ROWS = 20_000_000
# Rows with too few or too many cells are repaired one at a time, which is slow.
MAX_RAGGED_ROWS = 500_000
MAX_COLUMNS = 1_000
MAX_CELL_BYTES = 1_000_000
MAX_ROW_BYTES = 16_000_000
MAX_UNCOMPRESSED_BYTES = 4_000_000_000
# A worksheet is loaded as a dense rectangle, however few cells are filled.
MAX_SHEET_CELLS = 50_000_000
# Real text has a compression ratio between 3 and 30.
MAX_COMPRESSION_RATIO = 100
MIN_UNCOMPRESSED_LIMIT_BYTES = 256_000_000
MAX_ZIP_MEMBERS = 100


def compute_max_uncompressed_bytes(file_bytes: int) -> int:
    """Return the limit on the uncompressed size of a file of `file_bytes` bytes."""
    return min(
        MAX_UNCOMPRESSED_BYTES,
        max(MIN_UNCOMPRESSED_LIMIT_BYTES, MAX_COMPRESSION_RATIO * file_bytes),
    )
