from itertools import pairwise

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from triage_model.text.splitting import split_at_whitespace


@given(st.lists(st.text("ab é字\n\t\x1f\x85\u2028\u3000", max_size=12)), st.integers(0, 2))
def test_tokens_equal_str_split(texts, start):
    distinct, token_ids = split_at_whitespace(pa.array(texts, pa.large_string())[start:])
    tokens = distinct.take(token_ids.values).to_pylist()
    actual = [tokens[first:end] for first, end in pairwise(token_ids.offsets)]
    assert actual == [text.split() for text in texts[start:]]
    assert len(distinct.unique()) == len(distinct)
