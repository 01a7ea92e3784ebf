"""pcacodec map"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pcacodec.cli import console, options
from pcacodec.errors import PcaCodecError, describe_error

if TYPE_CHECKING:
    from pcacodec.plots.collection import Point

_MOST_POINTS, _MOST_FOR_EIGENIMAGES = 10_000, 500
EXAMPLES = console.examples(
    "pcacodec map photos/ -o map.png",
    "pcacodec map tiles/ --standardize -o map.svg",
    "pcacodec map faces/ --eigenimages -o eigenfaces.png",
)


@click.command("map", epilog=EXAMPLES)
@options.paths
@options.picture_output
@click.option("--eigenimages", is_flag=True, help="Draw the mean image and the first components as images instead.")
@click.option("--standardize", is_flag=True, help="Scale each input to unit variance, for bands in different units.")
@options.axes
@options.force
@options.quiet
def command(
    paths: tuple[Path, ...], output: Path, eigenimages: bool, standardize: bool, axes: str | None, force: bool
) -> None:
    """Draw images on their first two principal components, coloured by sub-folder, and list the outliers.

    Each page of a stack is an image. Of more than 10,000, or 500 for --eigenimages, an evenly spread sample is drawn.
    """
    from pcacodec.batch.outputs import check_single_output
    from pcacodec.files import find_images
    from pcacodec.plots import picture_format
    from pcacodec.plots.collection import MAP_SIZE, draw_eigenimages, draw_map

    picture_format(output)
    found = find_images(paths)
    check_single_output(output, force, found)
    collection = _Collection(found, axes, None if eigenimages else MAP_SIZE)
    points = collection.read(_MOST_FOR_EIGENIMAGES if eigenimages else _MOST_POINTS)
    left_out = collection.left_out
    drawn = console.count(len(points), "image") + f" (a sample, which leaves out {left_out:,})" * (left_out > 0)
    if eigenimages:
        draw_eigenimages(points, output, standardize=standardize, replace=force)
        console.say(f"Wrote {output}: {drawn}")
    else:
        outliers = draw_map(points, output, standardize=standardize, replace=force)
        console.say(f"Wrote {output}: {drawn}, {console.count(len(outliers), 'outlier')}")
        for name in outliers:
            click.echo(name)
    if collection.failed:
        raise SystemExit(1)


class _Collection:
    """Files to be read as thumbnails of one size: the one given, or else one that suits the first file."""

    def __init__(self, paths: list[Path], axes: str | None, size: tuple[int, int] | None) -> None:
        self._paths, self._axes, self._size = paths, axes, size
        self._root = Path(os.path.commonpath([os.path.abspath(path.parent) for path in paths]))  # noqa: PTH100
        self.left_out, self.failed = 0, False

    def read(self, most: int) -> list["Point"]:
        chosen, points = [self._paths[index] for index in _spread(len(self._paths), most)], []
        self.left_out = len(self._paths) - len(chosen)
        with console.progress("Reading", len(chosen)) as advance:
            for done, path in enumerate(chosen):
                advance(done)
                try:
                    points += self._pages(path, most // len(chosen))
                except (PcaCodecError, OSError) as error:
                    console.complain(f"{path}: {describe_error(error).removeprefix(f'{path}: ')}")
                    self.failed = True
        return points

    def _pages(self, path: Path, most: int) -> list["Point"]:
        from pcacodec.files.contents import reading
        from pcacodec.files.source import SourceFile, open_source
        from pcacodec.plots.collection import Point, eigenimage_size, thumbnail

        with open_source(path) as file, reading("image"):
            main = SourceFile.of(file, self._axes).contents.main
            self._size, pages = self._size or eigenimage_size(main.raster), main.raster.shape[0]
            thumbnails = {page: thumbnail(main.blank, main.raster, page, self._size) for page in _spread(pages, most)}
        self.left_out += pages - len(thumbnails)
        relative = Path(os.path.relpath(path, self._root))
        name = console.printable(str(relative))
        group = console.printable(relative.parts[0] if len(relative.parts) > 1 else self._root.name)
        return [Point(name + f", page {page + 1}" * (pages > 1), group, one) for page, one in thumbnails.items()]


def _spread(count: int, most: int) -> list[int]:
    return list(range(count)) if count <= most else [index * count // most for index in range(most)]
