import os

import pytest

from triage_model.errors import TriageError
from triage_model.io_utils import open_atomic


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="Windows has no named pipes among its files")
def test_open_atomic_rejects_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(TriageError, match="pipe or a device"), open_atomic(pipe):
        pass
    assert pipe.is_fifo()
