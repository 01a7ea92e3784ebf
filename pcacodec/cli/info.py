"""pcacodec info"""

import json
import math
from pathlib import Path
from typing import Any

import click

from pcacodec.cli import console, options
from pcacodec.errors import PcaCodecError, describe_error

EXAMPLES = console.examples("pcacodec info photo.png.pca", "pcacodec info model.pcam", "pcacodec info *.pca --json")
Rows = dict[str, Any]


@click.command("info", epilog=EXAMPLES)
@click.argument("paths", nargs=-1, required=True, metavar="FILE...", type=options.PATH_OR_PIPE)
@options.as_json
@options.quiet
def command(paths: list[Path], as_json: bool) -> None:
    """Describe .pca files, packs and models, without decoding them.

    With --json, one FILE gives one object, and several give a list of them.
    """
    from pcacodec.files.find import find_files

    search = find_files(paths, lambda path: path.suffix.lower() in (".pca", ".pcam"), ".pca files or models")
    descriptions, failures = [], search.problems
    for found in search.files:
        try:
            descriptions.append({"file": str(found.path)} | _describe(found.path))
        except (PcaCodecError, OSError) as error:
            reason = describe_error(error)
            failures.append(reason if str(found.path) in reason else f"{found.path}: {reason}")
    is_single = len(paths) == 1 and not paths[0].is_dir()
    if as_json and (descriptions or not is_single):
        print(json.dumps(descriptions[0] if is_single else descriptions, indent=2))
    elif descriptions:
        print("\n\n".join(map(_as_text, descriptions)))
    for failure in failures:
        console.complain(failure)
    click.get_current_context().exit(1 if failures else 0)


def _describe(path: Path) -> dict[str, Any]:
    from pcacodec.decoding.info import info
    from pcacodec.files.source import open_source
    from pcacodec.model import SUFFIX, Model
    from pcacodec.model.file import MAGIC

    with open_source(path) as file:
        start = file.read(len(MAGIC))
        source = path if path.is_file() and str(path) != "-" else start + file.read()
    if start != MAGIC and path.suffix.lower() != SUFFIX:
        return {"kind": "image"} | info(source)
    model = Model.load(source) if isinstance(source, Path) else Model.from_bytes(source)
    description = {"kind": "model", "id": model.id, "coder": model.coder, "bytes": model.size, "notes": model.notes}
    description["arrays"] = {name: list(array.shape) for name, array in model.arrays.items()}
    if "classic.variances" in model.arrays:
        from pcacodec.coders.classic.forecast import forecast

        description |= {"variances": model.arrays["classic.variances"].tolist(), "classic": forecast(model)}
    return description


def _as_text(description: dict[str, Any]) -> str:
    rows = {"model": _model_rows, "pack": _pack_rows, "image": _file_rows}[description["kind"]](description)
    rows = {name: value for name, value in rows.items() if value not in (None, "")}
    width = max(map(len, rows))
    lines = [description["file"], *(f"  {name:{width}}  {value}" for name, value in rows.items())]
    if classic := description.get("classic"):
        where = " at 1 bpp" if description["kind"] == "model" else " in the first tile" * (description["tiles"] > 1)
        lines += ["", f"  {'output':>6}  {'variance':>10}  bits{where}"]
        lines += [f"  {n:6}  {one['variance']:10g}  {one['bits']:4}" for n, one in enumerate(classic["outputs"], 1)]
    return console.printable_lines(lines)


def _file_rows(file: dict[str, Any]) -> Rows:
    loss = ["lossless"] if file["lossless"] else ["lossy"]
    loss += [f"step {file['step']:.4g}" + ", for the eye" * (file["tune"] == "eye")] if file["step"] else []
    loss += [f"no error above {file['max_error']:g}"] if file["max_error"] else []
    origin = f" (built-in {file['builtin_model']})" if file["builtin_model"] else " (embedded)" * file["model_embedded"]
    return {
        **(_image_rows(file) if file["shape"] else {"size": console.count(file["bytes"], "byte")}),
        "source": _source(file),
        "date": file["date"],
        "camera": file["camera"],
        "coder": ", ".join(file["coders"]) or file["coder"],
        "loss": ", ".join(loss),
        "exact channels": ", ".join(map(str, file["exact_channels"])),
        "nodata": file["nodata"],
        "model": file["model"] + origin if file["model"] else "none needed",
        "tiles": file["tile"] and f"{file['tiles']:,} of up to {file['tile'][1]} x {file['tile'][0]}",
        "metadata": ", ".join(f"{name} ({console.file_size(size)})" for name, size in file["metadata"].items()),
        "bits a block": file.get("classic", {}).get("bits_per_block"),
        "format": file["format"],
    }


def _image_rows(file: dict[str, Any]) -> Rows:
    import numpy as np

    raw_size = math.prod(file["shape"]) * np.dtype(file["dtype"]).itemsize
    channels = console.count(file["channels"], "channel") + " (the last is alpha)" * file["alpha"]
    pages = f", {console.count(file['pages'], 'page')}" * (file["pages"] > 1)
    across, down = file["axes"].index("X"), file["axes"].index("Y")
    levels = [shape for shape in file["levels"] if len(shape) == len(file["axes"])]
    return {
        "image": f"{file['width']} x {file['height']}, {channels}{pages}, {file['dtype']}, axes {file['axes']}",
        "levels": ", ".join(f"{shape[across]} x {shape[down]}" for shape in levels),
        "size": f"{console.count(file['bytes'], 'byte')}, {file['bpp']:.3f} bpp, {raw_size / file['bytes']:.1f}:1",
    }


def _source(file: dict[str, Any]) -> str | None:
    if file["fate"] is None:
        return None
    ways = {"afresh": "with its samples compressed afresh", "lossy": "with lossy samples"}
    way = ways.get(file["fate"], file["fate"]) if file["restorable"] else "as image and metadata only"
    return f"{file['source'] or 'a file'}, which comes back {way}"


def _pack_rows(pack: dict[str, Any]) -> Rows:
    counts = {"image": pack["images"], "other file": pack["other_files"], "link": pack["links"]}
    return {
        "pack": ", ".join(console.count(count, noun) for noun, count in counts.items() if count) or "no files",
        "size": console.count(pack["bytes"], "byte"),
        "model": pack["model"] and f"{pack['model']} (in the pack)",
        "damage": "; ".join(pack["damage"]),
        "format": pack["format"],
    }


def _model_rows(model: dict[str, Any]) -> Rows:
    weights = sum(math.prod(shape) for name, shape in model["arrays"].items() if name != "trained_on")
    rows = {"model": model["id"], "coder": model["coder"]}
    rows["size"] = f"{console.file_size(model['bytes'])}, {console.count(weights, 'weight')}"
    if masks := model["arrays"].get("classic.masks"):
        rows["masks"] = f"{masks[0]}, of {masks[-1]} inputs each"
    return rows | {name.replace("_", " "): value for name, value in model["notes"].items() if name not in rows}
