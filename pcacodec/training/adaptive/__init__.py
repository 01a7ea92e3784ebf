"""Trains the adaptive coder on a collection, starting from the built-in model."""

from pcacodec.training.adaptive.collection import train_adaptive

__all__ = ["train_adaptive"]
