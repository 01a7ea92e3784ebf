import numpy as np
import pytest

from pcacodec.errors import DamagedFileError
from pcacodec.layers.moves import moved
from tests.reference import moves as reference


@pytest.mark.parametrize(("dtype", "shape"), [(np.uint8, (18, 35, 1)), (np.uint16, (17, 3, 2))])
def test_any_bytes_move_a_guide_as_specified_or_are_refused(dtype, shape):
    rng, largest, outcomes = np.random.default_rng(0), np.iinfo(dtype).max, set()
    guide = rng.integers(largest + 1, size=shape).astype(dtype)
    for _ in range(16):
        data = np.packbits(np.append(1, rng.random(8 * rng.integers(1, 9) - 1) < 0.3)).tobytes()
        try:
            expected = reference.moved(guide.astype(np.int64), data, largest)
        except (AssertionError, IndexError, TypeError):
            expected = None
            with pytest.raises(DamagedFileError):
                moved(guide, data)
        else:
            np.testing.assert_array_equal(moved(guide, data), expected)
        outcomes.add(expected is None)
    assert outcomes == {False, True}
