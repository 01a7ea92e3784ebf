"""pcacodec map"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pcacodec.cli import console, options
from pcacodec.errors import PcaCodecError, describe_error

if TYPE_CHECKING:
    import numpy as np

_MOST_POINTS = 10_000


@click.command(
    "map", epilog=console.examples("pcacodec map photos/ -o map.png", "pcacodec map tiles/ --standardize -o map.svg")
)
@options.paths
@options.picture_output
@click.option("--standardize", is_flag=True, help="Scale each input to unit variance, for bands in different units.")
@options.axes
@options.force
@options.quiet
def command(paths: tuple[Path, ...], output: Path, standardize: bool, axes: str | None, force: bool) -> None:
    """Draw images on their first two principal components, coloured by sub-folder, and list the outliers.

    Each page of a stack is a point. Of more than 10,000, an evenly spread sample is drawn.
    """
    from pcacodec.batch.outputs import check_single_output
    from pcacodec.files import find_images
    from pcacodec.plots import picture_format
    from pcacodec.plots.collection import Point, draw_map

    picture_format(output)
    found = find_images(paths)
    check_single_output(output, force, found)
    root = Path(os.path.commonpath([os.path.abspath(path.parent) for path in found]))  # noqa: PTH100
    chosen = [found[index] for index in _spread(len(found), _MOST_POINTS)]
    points, failed, left_out = [], False, len(found) - len(chosen)
    with console.progress("Reading", len(chosen)) as advance:
        for done, path in enumerate(chosen):
            advance(done)
            try:
                thumbnails, pages = _thumbnails(path, axes, _MOST_POINTS // len(chosen))
            except (PcaCodecError, OSError) as error:
                console.complain(f"{path}: {describe_error(error).removeprefix(f'{path}: ')}")
                failed = True
                continue
            relative = Path(os.path.relpath(path, root))
            name = console.printable(str(relative))
            group = console.printable(relative.parts[0] if len(relative.parts) > 1 else root.name)
            left_out += pages - len(thumbnails)
            for page, samples in thumbnails.items():
                points.append(Point(f"{name}, page {page + 1}" if pages > 1 else name, group, samples))
    outliers = draw_map(points, output, standardize=standardize, replace=force)
    drawn = console.count(len(points), "image") + f" (a sample, which leaves out {left_out:,})" * (left_out > 0)
    console.say(f"Wrote {output}: {drawn}, {console.count(len(outliers), 'outlier')}")
    for name in outliers:
        click.echo(name)
    if failed:
        raise SystemExit(1)


def _thumbnails(path: Path, axes: str | None, most: int) -> tuple[dict[int, "np.ndarray"], int]:
    """Of some of a file's pages, by their numbers; and how many pages it has."""
    from pcacodec.files.contents import reading
    from pcacodec.files.source import SourceFile, open_source
    from pcacodec.plots.collection import thumbnail

    with open_source(path) as file, reading("image"):
        main = SourceFile.of(file, axes).contents.main
        pages = main.raster.shape[0]
        return {page: thumbnail(main.blank, main.raster, page) for page in _spread(pages, most)}, pages


def _spread(count: int, most: int) -> list[int]:
    return list(range(count)) if count <= most else [index * count // most for index in range(most)]
