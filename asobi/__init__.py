"""Gymnasium environments for robots that play with people.

Importing this package registers the environment ids. Everything heavier loads on first use.
"""

from pkgutil import resolve_name as _resolve_name
from typing import TYPE_CHECKING, Any

from asobi.core.errors import AsobiError
from asobi.core.policy import Policy
from asobi.core.registry import register_environments as _register_environments

if TYPE_CHECKING:
    from asobi.policies.loading import load_policy
    from asobi.train.evaluation import Evaluation, evaluate
    from asobi.train.sb3 import make_sb3_vec

__all__ = ["AsobiError", "Evaluation", "Policy", "evaluate", "load_policy", "make_sb3_vec"]

_LAZY = {
    "Evaluation": "asobi.train.evaluation",
    "evaluate": "asobi.train.evaluation",
    "load_policy": "asobi.policies.loading",
    "make_sb3_vec": "asobi.train.sb3",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'asobi' has no attribute {name!r}")
    return _resolve_name(f"{_LAZY[name]}:{name}")


_register_environments()
