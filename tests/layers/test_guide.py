import numpy as np
import pytest

from pcacodec.layers.guide import Guide, GuideSource
from pcacodec.layers.mapping import GRID, LATTICE, Mapping


@pytest.mark.parametrize("kind", [LATTICE, GRID])
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i4"])
def test_a_scale_beyond_the_samples_type_gives_codes_of_zero(kind, dtype):
    guide = Guide(GuideSource.PAGE, np.arange(12, dtype=dtype).reshape(3, 4, 1))
    assert guide.codes(Mapping(kind, 2, 9, 10954268894)).tolist() == np.zeros((3, 4, 1)).tolist()
