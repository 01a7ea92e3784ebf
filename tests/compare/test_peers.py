from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pcacodec.compare.matching import PeerCoder, UnsuitedError
from pcacodec.compare.measure import score
from pcacodec.compare.peers import PEERS
from pcacodec.compare.sweep import peer_curve
from pcacodec.files import Picture
from pcacodec.image.curves import cost_ratio

RGB = np.asarray(Image.open(Path(__file__).parents[2] / "sample_images/test/astronaut.png"))[60:156, 170:290]
GREY, OPAQUE = RGB[..., 1], np.full_like(RGB[..., 1], 255)
PHOTOS = {"grey": GREY, "rgb": RGB, "pages": np.stack([RGB, RGB[::-1]])}
ALPHA = {
    "rgba": np.dstack([RGB, GREY.clip(100) - 100]),
    "la": np.dstack([GREY, GREY // 9]),
    "opaque": np.dstack([GREY, OPAQUE]),
}
DEEP = {
    "12-bit": (GREY * 16.0).astype(">u2"),
    "signed": (RGB * 200.0 - 30000).astype("i2"),
    "int8": (GREY - 128.0).astype("i1"),
    "bands": (np.dstack([RGB, RGB[::-1]]) * 9.0).astype("u2"),
}
TAKEN = {"jpeg": PHOTOS, "webp": PHOTOS | ALPHA, "avif": PHOTOS | ALPHA}
CASES = [(name, kind) for name in PEERS for kind in PHOTOS | ALPHA | DEEP]


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_a_peer_codes_the_whole_picture_or_says_why_not(name, kind):
    picture, peer = Picture.from_array((PHOTOS | ALPHA | DEEP)[kind]), PEERS[name]
    if kind not in TAKEN.get(name, [kind]) or (name == "jxl" and kind in ("rgba", "la")):
        with pytest.raises(UnsuitedError, match="cannot hold"):
            PeerCoder(peer, picture)
        return
    assert 30 < score(picture, PeerCoder(peer, picture).at_level(peer.curve[-1]).pages).psnr < 100
    if peer.has_lossless:
        assert np.array_equal(PeerCoder(peer, picture, lossless=True).at_level().pages, picture.pages)


@pytest.mark.parametrize("name", ["jxl", "jpeg2000", "jpegls"])
@pytest.mark.parametrize(("shape", "dtype"), [((1, 1), "u1"), ((70, 70), "u2"), ((3, 4, 300), "u2"), ((9, 9), "?")])
def test_lossless_peers_on_noise(name, shape, dtype):
    picture = Picture.from_array(
        np.random.default_rng(0).integers(2 if dtype == "?" else 65536, size=shape).astype(dtype)
    )
    assert np.array_equal(PeerCoder(PEERS[name], picture, lossless=True).at_level().pages, picture.pages)


@pytest.mark.parametrize("name", PEERS)
def test_the_size_is_matched(name):
    coder = PeerCoder(PEERS[name], Picture.from_array(RGB))
    assert coder.at_size(4000).size == pytest.approx(4000, rel=0.04)
    assert coder.at_size(1).size <= coder.at_level(coder.curve[0]).size


@pytest.mark.parametrize("image", [GREY, ALPHA["la"]])
def test_grey_avif_is_monochrome(image):
    data = PEERS["avif"].encode(image, 50, 255)
    assert data[data.index(b"av1C") + 6] & 0x10


@pytest.mark.parametrize("image", [GREY, RGB])
@pytest.mark.parametrize("factor", [16, 257])
def test_jpeg_xl_does_as_well_on_the_same_picture_in_more_bits(image, factor):
    shallow = peer_curve(Picture.from_array(image), PEERS["jxl"], 255)
    deep = peer_curve(Picture.from_array(image * np.uint16(factor)), PEERS["jxl"], 255 * factor)
    assert cost_ratio(deep, shallow) < 1.05
