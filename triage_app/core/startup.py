"""Installation checks and preloading. Importing this module loads no third-party library."""

import ctypes
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from triage_model.errors import TriageError
from triage_model.progress import Progress
from triage_resources import SAMPLE_APPLICATIONS_PATH

_OPENMP_INSTALL_HINTS = {
    "darwin": "run `brew install libomp`",
    "linux": "on Debian or Ubuntu, run `sudo apt install libgomp1`",
    "win32": "install the Microsoft Visual C++ Redistributable",
}


def check_installation() -> None:
    """Raise `TriageError` if a required data file or native library is unusable."""
    # Without the lexicon, TextBlob silently scores every text 0.
    _find_package_file("textblob", "en/en-sentiment.xml", "TextBlob's sentiment lexicon")
    library = _find_package_file("lightgbm", "*/lib_lightgbm.*", "LightGBM's library")
    try:
        ctypes.CDLL(str(library))
    except OSError as error:
        install_hint = _OPENMP_INSTALL_HINTS.get(sys.platform, "install it")
        raise TriageError(
            f"LightGBM cannot load, most often for lack of OpenMP: {install_hint}."
        ) from error


def _find_package_file(package: str, pattern: str, display_name: str) -> Path:
    if (spec := find_spec(package)) and spec.origin:
        for file in Path(spec.origin).parent.glob(pattern):
            if file.stat().st_size:
                return file
    raise TriageError(f"{display_name} is missing, so reinstall Triage.")


PRELOADED_MODULES = (
    "scoring.batch_scoring",
    "model_registry",
    "review.session",
    "review.batch_analyzer",
    "export",
    "rolling.adding",
)


def preload_libraries_and_model(progress: Progress) -> None:
    """Warm up the libraries and the active model, which both load lazily, on the sample."""
    for name in PRELOADED_MODULES:
        progress.raise_if_cancelled()
        import_module(f"triage_app.core.{name}")
    from triage_app.core.checks.checker import BatchChecker
    from triage_app.core.scoring.batch_scoring import load_batch_and_model
    from triage_model.explanation.explain import explain_application

    loaded_batch, model = load_batch_and_model(SAMPLE_APPLICATIONS_PATH, None, None, progress)
    progress.raise_if_cancelled()
    explain_application(model, loaded_batch.batch, int(loaded_batch.batch.has_cart.argmax()))
    progress.raise_if_cancelled()
    BatchChecker(loaded_batch.batch).check_application(0)
