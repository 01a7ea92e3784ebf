import gzip
import io

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from pcacodec.errors import DamagedFileError, PcaCodecError
from pcacodec.files.assembly import Parts, assemble, hollow, largest_size
from pcacodec.files.assembly.tables import read_table, table
from pcacodec.format.fields import Reader
from tests.command_line import noise, scene
from tests.files.apart import detached, dissected, tiff_of, written
from tests.processes import run_python

FILES = {
    "npy": written(np.save, noise(3, 9, 70, dtype=">u2")),
    "npz": written(np.savez_compressed, x=noise(9, 7), y=np.arange(5)),
    "gzip": gzip.compress(written(np.save, noise(9, 7))),
    "png": imagecodecs.png_encode(noise(9, 7, 3)) + b"more",
    "bmp": written(Image.fromarray(noise(9, 7) > 99).save, "BMP"),
    "tiff": tiff_of(
        (noise(20, 40, dtype="u2"), {"tile": (16, 16), "compression": "zlib", "predictor": True}),
        (noise(20, 20, top=7), {"tile": (16, 16)}),
        (scene(24, 24), {"compression": "jpeg", "rowsperstrip": 16}),
    ),
}


@pytest.mark.parametrize("values", [[], [0], [5] * 1000, [-1, -1, 2**50, 0, 0, 0, 127, 128]])
def test_a_table_comes_back_and_runs_cost_nothing(values):
    data = table(np.array(values, np.int64))
    assert read_table(Reader(data), len(values)).tolist() == values
    assert len(data) < 24


@pytest.mark.parametrize("kind", FILES)
def test_an_altered_recipe_is_refused_or_writes_no_more_than_it_said(kind):
    dissection = dissected(FILES[kind])
    recipe, parts, refusals = dissection.recipe, detached(dissection), 0
    forged = [recipe[:size] for size in range(1, len(recipe))] + [recipe + b"\1"]
    for place in range(len(recipe)):
        others = [bytes([value]) for value in {0, 1, 2, 127, 255, recipe[place] ^ 1, recipe[place] ^ 4}]
        forged += [recipe[:place] + other + recipe[place + 1 :] for other in [*others, b"\xff" * 6 + b"\x7f"]]
    for data in forged:
        try:
            size = largest_size(data, parts)
            hollow(data, parts)[:4096]
            if size < 1 << 24:
                assemble(data, parts, sink := io.BytesIO())
                assert len(sink.getvalue()) <= 1.5 * size + 1024
        except PcaCodecError:
            refusals += 1
    assert refusals > len(recipe)


@pytest.mark.parametrize("kind", FILES)
def test_a_recipe_without_its_arrays_is_refused(kind):
    dissection = dissected(FILES[kind])
    with pytest.raises(DamagedFileError):
        assemble(dissection.recipe, Parts(dissection.remainder), io.BytesIO())


def test_assembling_imports_no_reader(tmp_path):
    dissection = dissected(tiff_of((noise(20, 40), {"compression": "lzw"})))
    parts = detached(dissection)
    script = (
        "import io, sys, numpy as np\nfrom pcacodec.files.assembly import Parts, assemble\n"
        f"raster = np.frombuffer({parts.rasters[0].tobytes()}, 'u1').reshape(1, 20, 40, 1)\n"
        f"assemble({dissection.recipe}, Parts({parts.remainder}, [raster]), io.BytesIO())\nprint(*sys.modules)"
    )
    assert not {"tifffile", "PIL", "pydicom", "nibabel", "mrcfile", "astropy"} & set(run_python(script).split())
