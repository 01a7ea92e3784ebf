"""The README's picture: python benchmarks/side_by_side.py docs/images/side-by-side.png"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import pcacodec
from pcacodec.compare.matching import PeerCoder
from pcacodec.compare.peers import EYE_PEERS
from pcacodec.files import read_image

PHOTO = Path(__file__).parent.parent / "sample_images" / "test" / "astronaut.png"
SIZE, CROP = 8000, (slice(50, 190), slice(155, 295))


def main(output: str) -> None:
    photo = read_image(PHOTO)
    data = pcacodec.encode(photo.samples, tune="eye", size=SIZE)
    shown = [("original", PHOTO.stat().st_size, photo.samples)]
    for peer in (EYE_PEERS["jpeg"], EYE_PEERS["avif"]):
        coded = PeerCoder(peer, photo).at_size(len(data))
        shown.append((peer.title, coded.size, coded.pages[0]))
    shown.append(("pcacodec", len(data), pcacodec.decode(data)))
    figure = Figure((11.6, 3.4), layout="constrained")
    for axes, (title, size, samples) in zip(figure.subplots(1, len(shown)), shown, strict=True):
        axes.imshow(samples[CROP], interpolation="nearest")
        axes.set_title(f"{title}, {size / 1000:.1f} kB")
        axes.set_axis_off()
    figure.savefig(output)


if __name__ == "__main__":
    main(sys.argv[1])
