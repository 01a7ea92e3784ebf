"""The tools that an adaptive layer may use where a picture is to be looked at (docs/format/viewing.md)."""

import enum


class Viewing(enum.IntFlag):
    PLAIN = 0
    # A side that meets another tile has a hem, which hides the seam.
    LEFT = 1
    RIGHT = 2
    TOP = 4
    BOTTOM = 8
    EYE = 16  # perceptual colours, and steps that vary


SIDES = (Viewing.LEFT, Viewing.RIGHT, Viewing.TOP, Viewing.BOTTOM)
