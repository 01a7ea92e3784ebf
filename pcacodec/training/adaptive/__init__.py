"""Trains the adaptive coder: from the built-in model for a user's collection, or from nothing for the built-in one."""

from pcacodec.training.adaptive.collection import train_adaptive

__all__ = ["train_adaptive"]
