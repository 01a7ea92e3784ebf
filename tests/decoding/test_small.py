"""Small files that begin like one decoded before."""

import numpy as np
import pytest

import pcacodec
from pcacodec.errors import DamagedFileError, LimitError, MissingModelError, PcaCodecError
from pcacodec.model import Model, builtin_model
from tests.images import photo

IMAGES = [np.ascontiguousarray(part) for part in np.split(photo(28, 84)[..., 1], 3, axis=1)]


@pytest.mark.parametrize("options", [{"step": 9}, {"max_error": 2}, {"lossless": True}, {"step": 9, "nodata": 100}])
def test_they_decode_as_a_region_does(options):
    for data in [pcacodec.encode(image, **options) for image in IMAGES] * 2:
        np.testing.assert_array_equal(pcacodec.decode(data), pcacodec.decode(data, region=(0, 0, 28, 28)), strict=True)


def test_every_check_still_applies():
    pcacodec.decode(data := pcacodec.encode(IMAGES[0], step=9))
    for place in range(len(data)):
        for broken in data[:place], data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]:
            with pytest.raises(DamagedFileError):
                pcacodec.decode(broken)
    with pytest.raises(LimitError):
        pcacodec.decode(data, max_bytes=28 * 28 - 1)
    with pytest.raises(PcaCodecError, match="threads"):
        pcacodec.decode(data, threads=0)


def test_a_model_that_was_found_is_looked_for_again_once_it_has_moved(tmp_path):
    model = Model("adaptive", {**builtin_model().arrays, "mark": np.zeros(1, np.uint8)})
    (tmp_path / "below").mkdir()
    (path := tmp_path / "below/image.pca").write_bytes(pcacodec.encode(IMAGES[0], step=9, model=model))
    model.save(first := tmp_path / "below/first.pcam")
    expected = pcacodec.decode(path)
    second = first.rename(tmp_path / "second.pcam")
    np.testing.assert_array_equal(pcacodec.decode(path), expected)
    second.unlink()
    with pytest.raises(MissingModelError):
        pcacodec.decode(path)
