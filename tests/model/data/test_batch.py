import numpy as np
import pandas as pd
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from triage_model.data.batch import Batch


@given(st.lists(st.lists(st.text(max_size=3), max_size=4), min_size=1).filter(any), st.data())
def test_take_rows_matches_pandas_on_chunked_text(chunks, data):
    titles = pd.array(pa.chunked_array(chunks, pa.large_string()), dtype="str")
    batch = Batch.from_frames(pd.DataFrame({"title": titles, "total_cost": range(len(titles))}))
    rows = np.array(data.draw(st.lists(st.integers(0, len(titles) - 1))), int)
    expected = batch.applications.take(rows).reset_index(drop=True)
    pd.testing.assert_frame_equal(batch.take_rows(rows).applications, expected)
