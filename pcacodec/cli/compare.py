"""pcacodec compare"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pcacodec.atomic import write_atomically
from pcacodec.cli import batches, console, options

if TYPE_CHECKING:
    from pcacodec.compare.results import Result
    from pcacodec.compare.setup import Setup
    from pcacodec.model import Model

EXAMPLES = console.examples(
    "pcacodec compare photos/ --against jpeg,webp,avif",
    "pcacodec compare photos/ --tune eye --against avif,jxl",
    "pcacodec compare scans/ --lossless --against jxl,jpeg2000,jpegls",
    "pcacodec compare tiles/ -q 75 -m tiles.pcam --against jpeg2000 --report report.html",
    "pcacodec compare frames/ --psnr 42 -m built-in -m frames.pcam --summary",
    "pcacodec compare photos/ --decoded archive/        # score files already made",
)
BUILT_IN = Path("built-in")
ALIASES = {"jpg": "jpeg", "jpegxl": "jxl", "j2k": "jpeg2000", "jp2": "jpeg2000", "jls": "jpegls"}


@click.command("compare", epilog=EXAMPLES)
@options.paths
@click.option(
    "-m",
    "--model",
    "models",
    type=options.PATH,
    multiple=True,
    metavar="MODEL",
    help="A trained model, instead of the built-in one. Repeat it to compare several; built-in names that one.",
)
@options.rate
@options.effort
@options.tune
@click.option(
    "--against",
    multiple=True,
    metavar="CODECS",
    help="Add any of jpeg,webp,avif,jxl,jpeg2000,jpegls, or all, at the same size.",
)
@click.option(
    "--decoded", type=options.PATH, metavar="PATH", help="Score these .pca files or images against the originals."
)
@click.option("--bands", is_flag=True, help="Show each band's error for grey and RGB photos too.")
@click.option("--summary", is_flag=True, help="Show only the totals, not each image.")
@options.as_json
@click.option(
    "--report", type=options.PATH, metavar="FILE.html", help="Write a page with curves, crops and error maps."
)
@options.nodata
@options.axes
@options.grey
@options.peak
@click.option("--strip", is_flag=True, help="Leave out descriptive metadata, as encode --strip does.")
@options.force
@options.threads
@options.quiet
def command(
    paths: list[Path],
    models: list[Path],
    against: list[str],
    decoded: Path | None,
    bands: bool,
    summary: bool,
    as_json: bool,
    report: Path | None,
    force: bool,
    **choices: Any,
) -> None:
    """Encode and decode images, and report their size and error. No file is written but the report.

    A PATH is an original image, a folder to search, or - for standard input.
    """
    from pcacodec.batch.inputs import task_for
    from pcacodec.batch.outputs import check_single_output
    from pcacodec.batch.tasks import Action, Batch
    from pcacodec.compare.copies import Copies
    from pcacodec.compare.measure import Measurer
    from pcacodec.compare.perceptual import scorer
    from pcacodec.compare.setup import Setup
    from pcacodec.files.find import find_files

    paths, peers = batches.checked_paths(paths, None), _peers(against)
    if decoded and choices["rate"]:
        raise click.UsageError("--decoded scores files already made, so it takes no rate option.")
    if report:
        if report.suffix.lower() not in (".html", ".htm"):  # which also keeps it from ever replacing an input
            raise click.UsageError(f"--report {report} must end in .html.")
        check_single_output(report, force)
    hint = None if decoded else _hint(paths)
    search = find_files(paths)
    if decoded and decoded.is_file() and len(search.files) > 1:
        raise click.UsageError(f"--decoded {decoded} is one file, but there are several originals: name a folder.")
    setup = Setup(
        _labelled(models, choices["effort"]), peers=peers, copies=Copies(decoded) if decoded else None, **choices
    )
    if setup.for_eye:
        scorer()  # without its extra, fail once rather than for each image
    files = {str(found.path): found for found in search.files}
    if decoded:  # copies that lie among the originals are not originals
        files = {name: found for name, found in files.items() if not found.path.is_relative_to(decoded)} or files
    others = sum(path.suffix.lower() not in (".pca", ".pcam") for path in search.others)
    batch = Batch([task_for(found, Action.CODE) for found in files.values()], search.problems, others=others)
    done = batches.carry_out(batch, Measurer(setup, files), "Comparing", setup.threads, None)
    results = [result for outcome in done for result in outcome.result]
    if as_json:
        print(_as_json(setup, results, batch.failures))
    elif results:
        print(_as_text(setup, results, bands, summary))
    if report and results:
        from pcacodec.compare.report import render

        with console.progress("Measuring curves") as progress:
            page = render(setup, files, results, progress)
        write_atomically(report, console.printable_lines(page.split("\n")).encode(), force)
    if hint:
        console.say(hint)
    batches.conclude(batch, [f"wrote {report}"] * bool(report and results))


def _peers(lists: list[str]) -> list[str]:
    from pcacodec.compare.peers import PEERS

    words = [word.strip().lower().replace("-", "") for text in lists for word in text.split(",") if word.strip()]
    names = [name for word in words for name in (PEERS if word == "all" else [ALIASES.get(word, word)])]
    if unknown := [name for name in names if name not in PEERS]:
        raise click.UsageError(f"--against knows {', '.join(PEERS)} and all, but not {unknown[0]!r}.")
    return list(dict.fromkeys(names))


def _hint(paths: list[Path]) -> str | None:
    """People expect `compare A B` to compare A with B."""
    import shlex

    from pcacodec.compare.copies import likely_pair
    from pcacodec.compare.measure import looks_like_a_copy

    for order in (paths, paths[::-1]):
        pair = likely_pair(order)
        if pair is None or pair[0].suffix.lower() == ".pca":
            continue
        command = shlex.join(["pcacodec", "compare", str(order[0]), "--decoded", str(order[1])])
        if pair[1].suffix.lower() == ".pca":
            raise click.UsageError(f"compare takes originals; to score .pca files against them, run: {command}")
        if looks_like_a_copy(*pair):
            return (
                f"{order[1]} looks like a copy of {order[0]}, but each was coded afresh. To score the copy: {command}"
            )
    if any(path.suffix.lower() == ".pca" for path in paths):
        raise click.UsageError("compare takes originals; give .pca files with --decoded.")
    return None


def _labelled(paths: list[Path], effort: str) -> dict[str, "Model"]:
    from pcacodec.compare.results import OURS
    from pcacodec.model import Model, builtin_model

    def load(path: Path) -> Model:
        return builtin_model(effort) if path == BUILT_IN and not path.is_file() else Model.load(path)

    if len(paths) < 2:
        return {OURS: load(paths[0]) if paths else builtin_model(effort)}
    is_distinct = len({path.stem for path in paths}) == len(set(paths))
    return {f"{OURS} {path.stem if is_distinct else path}": load(path) for path in paths}


def _as_text(setup: "Setup", results: list["Result"], bands: bool, summary: bool) -> str:
    from pcacodec.compare import text_tables

    shown = [] if summary else [text_tables.each_image(results)]
    if bands or (shown and any(len(r.bands) > 1 and r.max_error and r.raw_bytes != 3 * r.pixels for r in results)):
        shown.append(text_tables.each_band(results))
    shown.append(text_tables.overall(results))
    shown = [table._replace(rows=[list(map(console.printable, row)) for row in table.rows]) for table in shown]
    return "\n\n".join([*map(text_tables.as_text, shown), console.printable_lines(text_tables.method(setup, results))])


def _as_json(setup: "Setup", results: list["Result"], failures: list[str]) -> str:
    from pcacodec.compare.results import finite, split_by_training, totals

    whole = {
        "images": [result.as_json() for result in results],
        "overall": [asdict(total) for total in totals(results)],
        "untrained": [asdict(total) for total in totals(split_by_training(results)[1])],
        "models": [
            {"label": label, "id": model.id, "coder": model.coder, "bytes": model.size}
            for label, model in setup.models.items()
            if not setup.copies
        ],
        "peers": {name: setup.peer(name).tuning for name in setup.peers},
        "failures": failures,
    }
    return json.dumps(finite(whole), indent=2)
