"""pcacodec map"""

import os
from pathlib import Path

import click

from pcacodec.cli import console, options
from pcacodec.cli.masks import check_output, picture_output
from pcacodec.errors import PcaCodecError

_MOST_POINTS = 10_000


@click.command(
    "map", epilog=console.examples("pcacodec map photos/ -o map.png", "pcacodec map tiles/ --standardize -o map.svg")
)
@options.paths
@picture_output
@click.option("--standardize", is_flag=True, help="Scale each input to unit variance, for bands in different units.")
@options.axes
@options.force
@options.quiet
def command(paths: tuple[Path, ...], output: Path, standardize: bool, axes: str | None, force: bool) -> None:
    """Draw images on their first two principal components, coloured by sub-folder, and list the outliers.

    Each page of a stack is a point. Of more than 10,000, an evenly spread sample is drawn.
    """
    from pcacodec.files import find_images, read_image
    from pcacodec.plots import picture_format
    from pcacodec.plots.collection import Point, draw_map, thumbnail

    picture_format(output)
    found = find_images(paths)
    check_output(output, force, found)
    root = Path(os.path.commonpath([os.path.abspath(path.parent) for path in found]))  # noqa: PTH100
    chosen = [found[index] for index in _spread(len(found), _MOST_POINTS)]
    points, failed, left_out = [], False, len(found) - len(chosen)
    with console.progress("Reading", len(chosen)) as advance:
        for done, path in enumerate(chosen):
            advance(done)
            try:
                picture = read_image(path, axes=axes)
            except PcaCodecError as error:
                console.complain(str(error))
                failed = True
                continue
            relative = Path(os.path.relpath(path, root))
            name = console.printable(str(relative))
            group = console.printable(relative.parts[0] if len(relative.parts) > 1 else root.name)
            pages = _spread(len(picture.pages), _MOST_POINTS // len(chosen))
            left_out += len(picture.pages) - len(pages)
            for page in pages:
                label = f"{name}, page {page + 1}" if len(picture.pages) > 1 else name
                points.append(Point(label, group, thumbnail(picture, page)))
    outliers = draw_map(points, output, standardize=standardize, replace=force)
    drawn = console.count(len(points), "image") + f" (a sample, which leaves out {left_out:,})" * (left_out > 0)
    console.say(f"Wrote {output}: {drawn}, {console.count(len(outliers), 'outlier')}")
    for name in outliers:
        click.echo(name)
    if failed:
        raise SystemExit(1)


def _spread(count: int, most: int) -> list[int]:
    return list(range(count)) if count <= most else [index * count // most for index in range(most)]
