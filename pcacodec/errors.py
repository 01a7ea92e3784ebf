"""The errors raised for bad input."""


class PcaCodecError(Exception):
    """The base of every error raised for bad input. Its message is one line, fit to show to a user."""


class DamagedFileError(PcaCodecError):
    """A .pca file is truncated, altered or not one at all."""


class DamagedModelError(PcaCodecError):
    """A .pcam model is truncated, altered or not one at all."""


class MissingModelError(PcaCodecError):
    """The model that a file names is in none of the places searched."""


class WrongModelError(PcaCodecError):
    """The model given is not the one that a file names."""


class LimitError(PcaCodecError):
    """A file claims more than the decoder has been allowed to allocate."""


class TargetError(PcaCodecError):
    """A rate target cannot be met. The message names the nearest one that can."""


def describe_error(error: BaseException) -> str:
    """One line for a user, whether the error is ours, the system's or a library's."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "not enough memory"
    return " ".join(str(error).split()) or type(error).__name__
