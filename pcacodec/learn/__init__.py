"""Ways to learn principal components: arrays in, arrays out, with scikit-learn's names (docs/reference/learn.md)."""

import importlib
from typing import TYPE_CHECKING, Any

from pcacodec.errors import PcaCodecError

if TYPE_CHECKING:
    from pcacodec.learn.algebra import SVD, Eig
    from pcacodec.learn.autoassociator import AutoAssociator
    from pcacodec.learn.base import Learner
    from pcacodec.learn.factors import PPCA, FactorAnalysis
    from pcacodec.learn.hebbian import Oja, OnlineSanger, Sanger

__all__ = [
    "LEARNERS",
    "PPCA",
    "SVD",
    "AutoAssociator",
    "Eig",
    "FactorAnalysis",
    "Learner",
    "Oja",
    "OnlineSanger",
    "Sanger",
    "by_name",
]

# The names that `train --learner` takes, and their classes.
LEARNERS = {
    "sanger": "Sanger",
    "sanger-online": "OnlineSanger",
    "oja": "Oja",
    "eig": "Eig",
    "svd": "SVD",
    "ppca": "PPCA",
    "fa": "FactorAnalysis",
    "autoassociator": "AutoAssociator",
}
_MODULES = {
    "base": ["Learner"],
    "hebbian": ["Sanger", "OnlineSanger", "Oja"],
    "algebra": ["Eig", "SVD"],
    "factors": ["FactorAnalysis", "PPCA"],
    "autoassociator": ["AutoAssociator"],
}


def by_name(name: str) -> "type[Learner]":
    """The class that `train --learner NAME` uses."""
    if not isinstance(name, str) or name not in LEARNERS:
        raise PcaCodecError(f"there is no learner {name!r}: choose from {', '.join(LEARNERS)}")
    return __getattr__(LEARNERS[name])


def __getattr__(name: str) -> Any:
    """Classes are imported on first use, as the encoder needs only `learn.sanger`."""
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
