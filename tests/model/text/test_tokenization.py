import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from triage_model.data.batch import Batch
from triage_model.text.tokenization import tokenize_batch

TEXT = st.text("ab \n\té", max_size=8)


@given(st.lists(TEXT | st.lists(TEXT, max_size=3), min_size=1, max_size=5))
def test_cart_tokens_match_text_with_or_without_lines(carts):
    summaries = [cart if isinstance(cart, str) else "" for cart in carts]
    lines = [
        (row, line, 1, 1)
        for row, cart in enumerate(carts)
        if isinstance(cart, list)
        for line in cart
    ]
    batch = Batch.from_frames(
        pd.DataFrame({"id": "", "cart": summaries}),
        pd.DataFrame(lines, columns=["row", "description", "quantity", "price"]),
    )
    (chunk,) = tokenize_batch(batch)
    for row, text in enumerate(batch.applications["cart"]):
        token_ids = chunk.tokens["cart"].slice_rows(row, row + 1).values
        assert [chunk.lexicon.tokens[token_id] for token_id in token_ids] == text.split()
