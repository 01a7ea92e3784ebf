"""Floats beside pcodec, Blosc, SZ3, SPERR and LERC: whole files, and CPU time on one thread, as Markdown tables.

Each .npy file is one field, of two axes or of pages.
"""

import argparse
import os
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # must precede the import of numpy

import imagecodecs
import numpy as np
from timing import cpu_timed

import pcacodec

POWERS = range(2, 7)  # each bound is the field's range over 10 to this


def encoded(field: np.ndarray, bound: float = 0) -> bytes:
    return pcacodec.encode(field, max_error=bound, axes="PYX" if field.ndim == 3 else None, threads=1)


def lossless_row(field: np.ndarray) -> list[str]:
    codecs = [
        (encoded, partial(pcacodec.decode, threads=1)),
        (imagecodecs.pcodec_encode, partial(imagecodecs.pcodec_decode, shape=field.shape, dtype=field.dtype)),
        (partial(imagecodecs.blosc_encode, level=9, compressor="zstd", numthreads=1), imagecodecs.blosc_decode),
    ]
    cells = []
    for encode, decode in codecs:
        if bytes(decode(encode(field))) != field.tobytes():  # this also loads the kernels
            raise SystemExit("a decoded field differs")
        encoding, data = cpu_timed(partial(encode, field))
        speeds = (f"{field.nbytes / seconds / 1e6:.0f}" for seconds in (encoding, cpu_timed(partial(decode, data))[0]))
        cells.append(f"{8 * len(data) / field.size:.2f} ({' / '.join(speeds)})")
    return cells


def bounded_cell(field: np.ndarray, bound: float) -> str:
    data = encoded(field, bound)
    if np.abs(pcacodec.decode(data).astype(float) - field).max() > bound:
        raise SystemExit("a decoded field is not within the bound")
    peers = (
        imagecodecs.sz3_encode(field, mode="abs", abs=bound),
        imagecodecs.sperr_encode(field, bound, "pwe", numthreads=1),
        imagecodecs.lerc_encode(field.reshape(-1, field.shape[-1]), level=bound, compression="zstd"),
    )
    return f"{8 * len(data) / field.size:.2f} ({len(data) / min(map(len, peers)) - 1:+.0%})"


def print_table(head: list[str], rows: dict[str, list[str]]) -> None:
    print(f"\n| {' | '.join(head)} |\n|{'---|' * len(head)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="fields of finite float32 or float64")
    fields = {path.stem: np.load(path) for path in parser.parse_args().files}
    head = ["Bits a sample (MB/s to encode / decode)", "pcacodec", "pcodec", "Blosc-zstd"]
    print_table(head, {name: lossless_row(field) for name, field in fields.items()})
    rows = {name: [bounded_cell(field, float(np.ptp(field)) / 10**n) for n in POWERS] for name, field in fields.items()}
    print_table(["Bits a sample (against the best peer)", *(f"1e-{power}" for power in POWERS)], rows)


if __name__ == "__main__":
    main()
