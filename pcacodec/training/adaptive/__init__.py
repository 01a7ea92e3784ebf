"""Trains the adaptive coder."""
