"""Importing LightGBM and XGBoost without scikit-learn, whose import is slower than both."""

import sys
import threading
from importlib import import_module
from importlib.abc import MetaPathFinder

_BOOSTER_MODULES = ("lightgbm", "xgboost")


class _SklearnImportBlocker(MetaPathFinder):
    """Makes `import sklearn` fail in the creating thread only."""

    def __init__(self) -> None:
        self._thread_id = threading.get_ident()

    def find_spec(self, fullname: str, *_: object) -> None:
        if fullname == "sklearn" and threading.get_ident() == self._thread_id:
            raise ModuleNotFoundError(name=fullname)


def import_boosters() -> None:
    """Import both libraries. Only their estimator classes, unused here, need scikit-learn."""
    blocker = _SklearnImportBlocker()
    # Rebind instead of mutating: another thread may be iterating over `sys.meta_path`.
    sys.meta_path = [blocker, *sys.meta_path]
    try:
        for name in _BOOSTER_MODULES:
            import_module(name)
    finally:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not blocker]
