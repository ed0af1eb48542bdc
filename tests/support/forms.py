"""Small invented batches of a form with its own questions."""

from pathlib import Path

import numpy as np
import pandas as pd

from triage_app.core.readers import LoadedBatch
from triage_model.data.batch import Batch
from triage_model.data.schema import FormSchema, TextField, TextRole, derive_key


def make_form_batch(answers_by_heading, has_ids=True, name="form.csv", columns=(), **values):
    """Each heading is a request. `columns` are `FormColumn`s, whose cells are in `values`."""
    questions = tuple(
        TextField(derive_key(heading), heading, TextRole.REQUEST) for heading in answers_by_heading
    )
    table = pd.DataFrame(
        {derive_key(heading): cells for heading, cells in answers_by_heading.items()}
    )
    rows = range(len(table))
    defaults = {"id": [f"row {row + 2}" for row in rows]}
    if has_ids:
        defaults = {"id": [f"p{row}" for row in rows], "teacher": [f"t{row}" for row in rows]}
    table = table.assign(**defaults | values)
    numbers = table.filter(like="extra_").apply(pd.to_numeric, errors="coerce")
    batch = Batch.from_frames(table, None, numbers, FormSchema(questions, tuple(columns)))
    return LoadedBatch(Path(name), None, batch, table, (), has_ids, np.arange(len(table)) + 2, None)
