"""Small pictures take a short way through the encoder, to the same bytes."""

import numpy as np
import pytest

import pcacodec
from pcacodec.encoding import small
from tests.images import labels, photo

PICTURES = {
    "grey": photo(28, 28)[..., 1],
    "colour": photo(32, 32),
    "one channel": photo(9, 30)[..., :1],
    "strided": photo(60, 60)[::2, ::-2],
    "with a mask": np.dstack([photo(32, 32)[..., :2], labels(32, 32, 3, np.uint8)]),
    "with alpha": np.dstack([photo(20, 20), labels(20, 20, 2, np.uint8)]),
    "labels": labels(30, 30, 4, np.uint8),
}
OPTIONS = [{}, {"step": 12}, {"step": 1.2}, {"quality": 30, "effort": "fast"}, {"metadata": {"a": b"b"}}]


@pytest.mark.parametrize("name", PICTURES)
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_the_short_way_gives_the_same_bytes(name, options, monkeypatch):
    short = pcacodec.encode(PICTURES[name], **options)
    monkeypatch.setattr(small, "MOST_PIXELS", 0)
    assert pcacodec.encode(PICTURES[name], **options) == short


def test_a_thumbnail_takes_it(monkeypatch):
    monkeypatch.delattr("pcacodec.encoding.passes.Passes.write")
    assert pcacodec.info(pcacodec.encode(PICTURES["grey"]))["coder"] == "adaptive"
