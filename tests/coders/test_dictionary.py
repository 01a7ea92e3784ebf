import numpy as np
import pytest

from pcacodec.coders.dictionary import pack, unpack
from pcacodec.errors import DamagedFileError

TEXT = b"a row of pixels " * 300


@pytest.mark.parametrize("effort", ["fast", "default", "best"])
@pytest.mark.parametrize("data", [b"", b"x", TEXT, np.random.default_rng(0).bytes(5000)], ids=len)
def test_round_trip(data, effort):
    assert unpack(pack(data, effort), len(data)) == data


def test_a_repeated_pattern_is_stored_once():
    pattern = np.random.default_rng(0).integers(0, 65536, 500, np.uint16)
    image = np.tile(pattern, (200, 1))
    payload = pack(image.data)
    assert len(payload) < 1.3 * pattern.nbytes
    assert unpack(payload, image.nbytes) == image.tobytes()


@pytest.mark.parametrize("size", [0, len(TEXT) - 1, len(TEXT) + 1])
def test_wrong_size_is_refused(size):
    with pytest.raises(DamagedFileError):
        unpack(pack(TEXT), size)


def test_truncated_extended_and_invalid_payloads_are_refused():
    payload = pack(TEXT)
    for damaged in [*(payload[:end] for end in range(len(payload))), payload + b"\0", b"\x7f" * 20]:
        with pytest.raises(DamagedFileError):
            unpack(damaged, len(TEXT))
