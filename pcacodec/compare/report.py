"""The comparison as one HTML page that needs no other file, no network and no script."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from html import escape
from statistics import fmean

import numpy as np

import pcacodec
from pcacodec.compare import text_tables
from pcacodec.compare.chart import rate_distortion
from pcacodec.compare.close_ups import HEAT, CloseUp, detail, error_map, faint_texture
from pcacodec.compare.measure import is_builtin, measure
from pcacodec.compare.peers import PEERS
from pcacodec.compare.results import Result, by_label, split_by_training
from pcacodec.compare.setup import Setup
from pcacodec.compare.study import BUILTIN, Study, study
from pcacodec.compare.text_tables import SSIMULACRA, Table, decibels
from pcacodec.files.find import Found
from pcacodec.training.gain import break_even

View = tuple[Result, str, np.ndarray]  # a codec's crop, as a URL, and its errors

CROPPED_IMAGES = 3
STYLE = f"""
body {{ font: 15px/1.45 system-ui, sans-serif; color: #222; background: white; max-width: 76em; margin: 2em auto;
  padding: 0 1em; overflow-wrap: anywhere }}
h2 {{ margin-top: 1.8em; border-bottom: 1px solid #ccc }}
svg {{ max-width: 860px }}
.wide {{ overflow: auto; max-height: 48em }}
table {{ border-collapse: collapse; margin: .6em 0; overflow-wrap: normal; font-variant-numeric: tabular-nums }}
th, td {{ padding: .15em .7em; text-align: left; vertical-align: top }}
th {{ position: sticky; top: 0; background: #f0f0f0 }}
tr.first td {{ border-top: 1px solid #ddd }}
td:nth-child(2) {{ white-space: nowrap }}
.number {{ text-align: right; white-space: nowrap }}
.crops {{ display: grid; grid-template-columns: repeat(auto-fit, minmax(176px, 1fr)); gap: 14px 8px }}
figure {{ margin: 0; max-width: 352px; font-size: 13px }}
figure img {{ width: 100%; display: block; margin-bottom: 6px; image-rendering: pixelated }}
figcaption {{ min-height: 3em }}
.scale {{ height: 14px; background: linear-gradient(to right, {",".join(f"rgb({r},{g},{b})" for r, g, b in HEAT)}) }}
.ends {{ display: flex; justify-content: space-between }}
"""


def render(
    setup: Setup, files: Mapping[str, Found], results: Sequence[Result], progress: Callable[[float], None]
) -> str:
    """`files` gives each result's file by its name."""
    found = study(setup, results, lambda done: progress(0.8 * done))
    ours = [result for result in results if result.label == results[0].label]
    worst = min(ours, key=_merit)
    others = [result for result in ours if result is not worst and result.psnr is not None]
    shown = [worst, *others[:: math.ceil(len(others) / (CROPPED_IMAGES - 1)) or 1]]
    body = [
        "<h1>pcacodec comparison</h1>",
        _table(text_tables.overall(results)),
        _paragraph(_about_the_worst(worst)),
        "<h2>Rate and distortion</h2>",
        *_curves(setup, found),
        "<h2>Models</h2>",
        _table(models_table(setup, found, results)),
        "<h2>Side by side</h2>",
        _paragraph("Each image's most detailed square and one of faint texture, over each pixel's largest error."),
        *(part for result in shown for part in _crops(setup, files[result.file], result is worst and bool(worst.psnr))),
        "<h2>Each image</h2>",
        _table(text_tables.each_image(results)),
        *(["<h2>Each band</h2>", _table(text_tables.each_band(results))] * any(len(r.bands) > 1 for r in results)),
        "<h2>How each codec was set</h2>",
        "<ul>" + "".join(f"<li>{escape(line)}</li>" for line in text_tables.method(setup, results)) + "</ul>",
        _paragraph(f"Made by pcacodec {pcacodec.__version__}. Sizes are whole files, without the model."),
    ]
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>pcacodec comparison</title>\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">\n'
        f"<style>{STYLE}</style></head><body>\n" + "\n".join(body) + "\n</body></html>\n"
    )


def _merit(result: Result) -> tuple[bool, float, float]:
    look = math.inf if result.ssimulacra2 is None else result.ssimulacra2
    return result.psnr is None, look, result.psnr or 0


def _score(result: Result) -> str:
    if result.ssimulacra2 is not None and result.psnr is not None:
        return f"{SSIMULACRA} of {result.ssimulacra2:.1f}"
    return decibels(result.psnr) + " dB" * (result.psnr is not None)


def _about_the_worst(worst: Result) -> str:
    if worst.psnr is None:
        return "There is no worst image: every one came back exact."
    return f"The worst image for {worst.label} is {worst.file}: {_score(worst)}, largest error {worst.max_error:g}."


def _curves(setup: Setup, found: Study) -> Iterator[str]:
    means, images = found.mean_curves(next(iter(setup.models)))
    ours = {label: curve for label, curve in means.items() if label in setup.models or label == BUILTIN}
    rivals = [label for label in found.curves if label not in setup.models]
    if drawn := len(ours):
        yield rate_distortion(ours | means, drawn, SSIMULACRA if setup.for_eye else "PSNR, dB")
    kind = "that no model was trained on" if found.untrained else "that a model was trained on, which flatters it"
    yield _paragraph(
        f"Means over {images} of the images {kind}, at most the central megapixel of each."
        if drawn
        else "There are no curves to draw, as the images come back exact" + " or are not ordinary" * setup.for_eye + "."
    )
    rows = [
        [rival, *(_percent(*found.bd_rate(label, rival), found.images) for label in setup.models)] for rival in rivals
    ]
    if rows and drawn:
        yield _table(Table(["BD-rate against", *setup.models], rows, range(1, 1 + len(setup.models))))
        score = SSIMULACRA if setup.for_eye else "PSNR"
        yield _paragraph(f"BD-rate is the mean change in bytes at equal {score}. Negative means pcacodec is smaller.")
    if not setup.peers:
        yield _paragraph(f"Add other codecs with --against {','.join(PEERS)}.")


def _percent(change: float | None, compared: int, images: int) -> str:
    if change is None:
        return "no common range"
    return f"{change:+.1f}%" + f" ({compared} of {images} images)" * (compared < images)


def models_table(setup: Setup, found: Study, results: Sequence[Result]) -> Table:
    groups, rows = by_label(split_by_training(results)[1] or results), []
    for label, model in setup.models.items():
        saving = found.savings.get(label)
        if is_builtin(model):
            verdict = "at once: it comes with pcacodec"
        elif saving is None or label not in groups:
            verdict = "unknown: it shares no range of scores with the built-in model on these images"
        elif abs(saving) < 0.0005:
            verdict = "never: its files are the size of the built-in model's"
        elif saving < 0:
            verdict = f"never: its files are {-saving:.1%} larger than the built-in model's"
        else:
            ours = fmean(result.bytes or 0 for result in groups[label])
            count = break_even(model.size, ours / (1 - saving) - ours)
            verdict = f"after {count:,} images like these: along the curve, its files are {saving:.1%} smaller"
        rows.append([label, model.coder, model.id, f"{model.size:,}", verdict])
    return Table(["model", "coder", "id", "bytes", "breaks even"], rows, range(3, 4))


def _crops(setup: Setup, file: Found, is_worst: bool) -> Iterator[str]:
    original = setup.read(file.path)
    chosen = (CloseUp(original.picture, interest) for interest in (detail, faint_texture))
    views: dict[CloseUp, list[View]] = {crop: [] for crop in {crop.caption: crop for crop in chosen}.values()}
    for result, pages in measure(setup, file, original):
        if pages is not None:
            for crop, row in views.items():
                row.append((result, crop.picture(pages), crop.errors(pages)))
    yield f"<h3>{escape(str(file.path))}{' (the worst image)' * is_worst}</h3>"
    for crop, row in views.items():
        yield from _row(crop.caption, crop.picture(original.picture.pages), row)


def _row(caption: str, original: str, views: list[View]) -> Iterator[str]:
    # The scale is shared, and one very poor codec must not turn the others' maps black.
    brightest = sorted(float(errors.max()) for *_, errors in views)[(len(views) - 1) // 2]
    brightest = brightest or max(float(errors.max()) for *_, errors in views)
    scale = (
        f'<div class="scale"></div><div class="ends"><span>no error</span><span>{brightest:.4g} or more</span></div>'
    )
    yield '<div class="crops">'
    yield _figure("original", caption, _image(original, "crop") + scale * bool(brightest))
    for result, url, errors in views:
        figures = f"{result.bytes:,} bytes, {_score(result)}"
        yield _figure(result.label, figures, _image(url, "crop") + _image(error_map(errors, brightest), "error map"))
    yield "</div>"


def _figure(title: str, caption: str, content: str) -> str:
    return f"<figure><figcaption><b>{escape(title)}</b><br>{escape(caption)}</figcaption>{content}</figure>"


def _image(url: str, description: str) -> str:
    return f'<img src="{url}" alt="{description}">'


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _table(table: Table) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        kinds = [' class="number"' * (column in table.numeric) for column in range(len(cells))]
        content = "".join(f"<{tag}{kind}>{escape(cell)}</{tag}>" for kind, cell in zip(kinds, cells, strict=True))
        return f'<tr class="first">{content}</tr>' if cells[0] else f"<tr>{content}</tr>"

    rows = "\n".join([row("th", table.head), *(row("td", cells) for cells in table.rows)])
    return f'<div class="wide"><table>\n{rows}\n</table></div>'
