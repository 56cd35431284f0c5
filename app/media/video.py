"""Encoding frames as they come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import av
import numpy as np
from PIL import Image

from ...errors import require
from ...files import output_file

FRAME_RATE = 15  # an Atari game's own pace, at one frame a step
CODECS = {".mp4": ("libx264", "yuv420p", {"preset": "veryfast"}), ".gif": ("gif", "pal8", {})}


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[Image.Image], None]]:
    require(path.suffix.lower() in CODECS, f"{path} must end in {' or '.join(CODECS)}")
    codec, pixel_format, options = CODECS[path.suffix.lower()]
    with output_file(path) as file, av.open(file, "w", format=path.suffix.lower()[1:]) as container:
        stream = cast(av.VideoStream, container.add_stream(codec, FRAME_RATE, options))
        encoder = stream.codec_context
        encoder.pix_fmt = pixel_format

        def write(image: Image.Image) -> None:
            if not encoder.is_open:
                encoder.width, encoder.height = image.size
            container.mux(stream.encode(_paletted(image) if codec == "gif" else av.VideoFrame.from_image(image)))

        yield write
        container.mux(stream.encode())


def _paletted(image: Image.Image) -> av.VideoFrame:
    indexed = image.quantize(method=Image.Quantize.FASTOCTREE)
    colours = np.reshape(indexed.getpalette() or [], (-1, 3))
    palette = np.full((256, 4), 255, np.uint8)  # alpha first
    palette[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.asarray(indexed), palette), format="pal8")
