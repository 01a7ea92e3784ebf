import numpy as np
import pytest

from pcacodec.encoding.rates.looks import LOG_SHORTFALL
from tests.images import photo
from tools.look_constants import trials_of


def test_the_constants_in_use_foretell_a_photos_scores():
    pytest.importorskip("ssimulacra2")
    trials = np.array(list(trials_of(photo(256, 256))))
    assert len(trials) == 4 and abs(trials[:, :-1] @ LOG_SHORTFALL - trials[:, -1]).max() < 0.3
