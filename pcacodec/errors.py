"""The errors raised for bad input."""


class PcaCodecError(Exception):
    """The base of every error raised for bad input. Its message is one line, fit to show to a user."""


class DamagedFileError(PcaCodecError):
    """A .pca file is truncated, altered or not one at all."""


class DamagedModelError(PcaCodecError):
    """A .pcam model is truncated, altered or not one at all."""
