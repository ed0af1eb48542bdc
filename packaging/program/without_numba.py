"""A PyInstaller runtime hook that stubs Numba, whose compiler would add 180 MB.

`shap` imports Numba to compile explainers that Triage does not use. They still work uncompiled.
"""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

for _name in ("numba", "numba.typed"):
    sys.modules[_name] = module_from_spec(ModuleSpec(_name, None))
sys.modules["numba"].njit = lambda function: function
