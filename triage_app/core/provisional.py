"""What users are told about a batch that is unlike its model's training data."""

PROVISIONAL_WARNING = (
    "The order is provisional, as the model learned from another kind of application."
)


def describe_provisional_order(approved_count: int, sent_back_count: int) -> str:
    """Return `PROVISIONAL_WARNING` and its remedy, given the decisions on the batch."""
    # Slow to import, and loaded by the time that a batch is scored.
    from triage_model.training.input_validation import MIN_ROWS_PER_CLASS, MIN_TRAINING_ROWS

    if (
        approved_count + sent_back_count >= MIN_TRAINING_ROWS
        and min(approved_count, sent_back_count) >= MIN_ROWS_PER_CLASS
    ):
        return "The order is provisional, but there are now enough decisions to train a model."
    return f"{PROVISIONAL_WARNING} Train on past decisions, or after making {MIN_TRAINING_ROWS}."
