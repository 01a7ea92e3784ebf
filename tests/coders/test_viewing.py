import numpy as np
import pytest

from pcacodec.coders.adaptive.decode.header import Rotation, read_header
from pcacodec.coders.adaptive.decode.planes import MASK_BITS, QUANTUM, new_planes
from pcacodec.coders.adaptive.decode.steps import Steps
from pcacodec.coders.adaptive.decoder import decode_tile
from pcacodec.coders.adaptive.encoder import encode_tile
from pcacodec.coders.adaptive.viewing import colours
from pcacodec.coders.adaptive.viewing.masking import sight_of
from pcacodec.coders.adaptive.viewing.preface import Preface, read_preface, write_preface
from pcacodec.errors import DamagedFileError
from pcacodec.layers.viewing import Viewing
from pcacodec.model import builtin_model
from tests.images import photo
from tests.reference import adaptive as reference
from tests.reference import viewing as reference_viewing
from tests.reference.container import Fields

EVERYTHING = Viewing(31)
RNG = np.random.default_rng(0)


def codes_of(opponents):
    """Through planes that hold them as they are."""
    height, width, channels = opponents.shape
    planes, codes = new_planes(height, width, channels), np.empty(opponents.shape, np.uint8)
    planes[..., :width] = opponents.transpose(2, 0, 1)
    masks = np.eye(channels, dtype=np.int64) * round(2 ** (MASK_BITS + 16) / (QUANTUM * 256))
    colours.to_codes(planes, masks, np.zeros((2, channels), np.int64), 256, codes)
    return codes


@pytest.mark.parametrize("channels", [1, 3])
def test_colours_are_those_of_the_format(channels):
    codes = RNG.integers(256, size=(61, 67, channels), dtype=np.uint8)
    np.testing.assert_array_equal(colours.to_opponents(codes), reference_viewing.to_opponents(codes))
    for opponents in colours.to_opponents(codes), RNG.integers(-32768, 32768, codes.shape, np.int16):
        np.testing.assert_array_equal(codes_of(opponents), reference_viewing.to_codes(opponents.astype(int)))


def test_greys_come_back_exact_and_colours_nearly():
    for channels in 1, 3:
        greys = np.arange(256, dtype=np.uint8).repeat(channels).reshape(16, 16, channels)
        np.testing.assert_array_equal(codes_of(colours.to_opponents(greys)), greys)
    errors = abs(codes_of(colours.to_opponents(codes := photo(200, 200))).astype(int) - codes)
    assert errors.max() <= 1 and errors.mean() < 0.05


def test_texture_gets_a_coarser_step_than_a_smooth_region():
    image = np.full((64, 128, 1), 120, np.uint8)
    image[:, 64:] = RNG.integers(60, 180, size=(64, 64, 1))
    coarseness = sight_of(colours.to_opponents(image)).steps.coarseness
    assert coarseness[:, 0].max() == 0 and coarseness[:, 3].min() >= 4


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 70, 1), (33, 7, 3), (66, 97, 3)])
@pytest.mark.parametrize("viewing", [Viewing.EYE, Viewing.RIGHT | Viewing.TOP, EVERYTHING])
def test_the_encoder_knows_what_a_tile_decodes_to(shape, viewing):
    codes = np.ascontiguousarray(photo(*shape[:2])[..., : shape[2]])
    expected, decoded = np.empty_like(codes), np.empty_like(codes)
    payload = encode_tile(codes, 256 * 8, "default", builtin_model(), expected, viewing=viewing)
    assert payload == encode_tile(codes, 256 * 8, "default", builtin_model(), viewing=viewing)
    decode_tile(payload, decoded, 256 * 8, builtin_model(), viewing=viewing)
    np.testing.assert_array_equal(decoded, expected)
    assert abs(decoded.astype(int) - codes).mean() < 8 / 2


def test_lightness_is_never_mixed_with_colour():
    sepia = (photo(96, 96)[..., 1:2] * [1, 0.7, 0.2]).astype(np.uint8)
    payload = encode_tile(sepia, 256 * 4, "fast", builtin_model(), viewing=Viewing.EYE)
    assert read_header(read_preface(payload, sepia.shape, Viewing.EYE)[1], 3)[0].rotation == Rotation()


@pytest.mark.parametrize("seed", range(4))
def test_any_preface_decodes_as_the_format_says(seed):
    rng, shape, step = np.random.default_rng(seed), (70, 41, 3), 256 * 5**seed
    payload = encode_tile(photo(*shape[:2]).copy(), 256 * 9, "default", builtin_model(), viewing=EVERYTHING)
    preface, rest = read_preface(payload, shape, EVERYTHING)
    steps = Steps((255, 60 * seed), rng.integers(16, size=preface.steps.coarseness.shape))
    payload = write_preface(Preface(steps, [rng.integers(-15, 16, size=len(knots)) for knots in preface.hems])) + rest
    decode_tile(payload, decoded := np.empty(shape, np.uint8), step, builtin_model(), viewing=EVERYTHING)
    plain = reference_viewing.read_preface(fields := Fields(payload), int(EVERYTHING), shape)
    np.testing.assert_array_equal(plain.coarseness, steps.coarseness)
    expected = reference.decode_tile(fields.rest(), shape, 255, step, builtin_model().arrays, preface=plain)
    np.testing.assert_array_equal(decoded, expected)


@pytest.mark.parametrize("out", [np.empty((4, 4, 2), np.uint8), np.empty((4, 4, 3), np.uint16)])
def test_perceptual_colours_are_for_8_bit_grey_and_rgb(out):
    with pytest.raises(DamagedFileError, match="perceptual colours"):
        decode_tile(bytes(40), out, 256, builtin_model(), viewing=Viewing.EYE)
