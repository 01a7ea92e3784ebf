"""Results as tables of text, for the terminal and for the report."""

from collections.abc import Sequence
from typing import NamedTuple

from pcacodec.compare.measure import REPACKED
from pcacodec.compare.results import Result, Total, by_label, pooled_band, split_by_training, totals
from pcacodec.compare.setup import Setup
from pcacodec.model import Model
from pcacodec.model.finding import builtin_ids

SSIMULACRA = "SSIMULACRA 2"


class Table(NamedTuple):
    head: Sequence[str]
    rows: list[list[str]]
    numeric: range  # the columns that are aligned to the right


def each_image(results: Sequence[Result]) -> Table:
    rows, titles = [], _titles(results)
    for previous, result in zip([None, *results], results, strict=False):
        name = "" if previous and previous.file == result.file else result.file
        if result.skipped:
            rows.append([name, result.label, *["-"] * (len(titles) + 1), f"not run: {result.skipped}"])
        else:
            notes = filter(None, [result.setting, "trained on this image" * result.trained_on])
            rows.append([name, result.label, *_figures(result, titles), f"{result.peak:g}", "; ".join(notes)])
    return Table(("image", "codec", *titles, "peak", "notes"), rows, range(2, 3 + len(titles)))


def overall(results: Sequence[Result]) -> Table:
    trained, untrained = split_by_training(results)
    if trained and untrained:
        groups = {"all images": results, "trained on": trained, "untrained": untrained}
    else:
        groups = {"all, trained on" if trained else "all, untrained": results}
    rows, titles = [], _titles(results)
    for name, group in groups.items():
        for place, total in enumerate(sums := totals(group)):
            notes = [_difference(total, sums[0])] if place and total.images == sums[0].images else []
            notes += [f"PSNR leaves out {total.exact_images} exact"] * bool(total.exact_images and total.psnr)
            note = "; ".join(notes)
            rows.append(["" if place else name, total.label, f"{total.images:,}", *_figures(total, titles), note])
    return Table(("overall", "codec", "images", *titles, ""), rows, range(2, 3 + len(titles)))


def _difference(total: Total, first: Total) -> str:
    size = f"{total.bytes / first.bytes - 1:+z.1%} bytes"
    if total.psnr is None or first.psnr is None or total.exact_images != first.exact_images:
        return size
    return f"{size}, {total.psnr - first.psnr:+z.2f} dB"


def each_band(results: Sequence[Result]) -> Table:
    """Each codec's mean PSNR and largest error in each band, over the images that have the most bands."""
    bands = max(len(result.bands) for result in results)
    groups = by_label(result for result in results if len(result.bands) == bands)
    rows = [[str(band + 1)] for band in range(bands)]
    for group in groups.values():
        for band, row in enumerate(rows):
            psnr, max_error = pooled_band([result.bands[band] for result in group])
            row += [decibels(psnr), f"{max_error:g}"]
    head = ["band", *(title for label in groups for title in (f"{label} dB", "max error"))]
    return Table(head, rows, range(len(head)))


def method(setup: Setup, results: Sequence[Result]) -> list[str]:
    """Sentences that say how each codec was set."""
    lines = [
        f"{label}: {_about(model, setup.effort)}" + ", for the eye" * setup.for_eye
        for label, model in setup.models.items()
    ]
    if setup.copies:
        ids = sorted({result.model for result in results if result.model})
        lines = [f"Scored the files in {setup.copies.path}" + f", made with model {', '.join(ids)}" * bool(ids)]
    lines += [f"{peer.title}: {peer.tuning}" for peer in map(setup.peer, setup.peers)]
    if setup.peers:
        lines.append(
            f"Peers take the nearest size to {results[0].label}, or are lossless where it is, and carry no metadata."
        )
    if setup.for_eye:
        lines.append("By SSIMULACRA 2, 50 is fair, 70 good, and 90 hard to tell apart. It scores ordinary pictures.")
    if any((result.setting or "").startswith(REPACKED) for result in results):
        lines.append("A repacked JPEG comes back as the same file, with all its metadata, from JPEG XL too.")
    if len({result.peak for result in results if result.psnr is not None}) > 1:
        lines.append("The peak differs between images, and so does the meaning of PSNR: give --peak to fix one.")
    return lines


def _about(model: Model, effort: str) -> str:
    if model.coder == "classic":
        return f"classic model {model.id}"
    kind = f"built-in model {builtin_ids()[model.id].stem}," if model.id in builtin_ids() else "adaptive model"
    return f"{kind} {model.id}, effort {effort}"


def decibels(psnr: float | None) -> str:
    return "exact" if psnr is None else f"{psnr:.2f}"


def _titles(results: Sequence[Result]) -> list[str]:
    has_looks = any(result.ssimulacra2 is not None for result in results)
    return ["bytes", "bpp", "ratio", *[SSIMULACRA] * has_looks, "PSNR dB", "max error"]


def _figures(row: Result | Total, titles: list[str]) -> list[str]:
    look = ["-" if row.ssimulacra2 is None else f"{row.ssimulacra2:.1f}"] * (SSIMULACRA in titles)
    return [f"{row.bytes:,}", f"{row.bpp:.3f}", f"{row.ratio:.1f}", *look, decibels(row.psnr), f"{row.max_error:g}"]


def as_text(table: Table) -> str:
    """Aligned columns that are never wrapped or cut, so that a pipe gets whole names and figures."""
    from rich.cells import cell_len

    lines = [list(table.head), *table.rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return padding + cell if column in table.numeric else cell + padding

    return "\n".join("  ".join(padded(*pair) for pair in enumerate(line)).rstrip() for line in lines)
