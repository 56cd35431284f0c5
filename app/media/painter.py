"""A video's frames: the game, and beside it the latest of each signal."""

from collections import deque
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from ...datamodules.spec import Array

HEIGHT, GAME_WIDTH, PANEL_WIDTH, MARGIN, LINE_HEIGHT = 420, 480, 320, 12, 22
HISTORY, LEAST_SPAN = 150, 20  # steps in a plot
SIGNALS = {"curiosity reward": "#f0b030", "extrinsic value": "#58b4f0", "beta x intrinsic value": "#50d090"}
BACKGROUND, PLOT_BACKGROUND, TEXT = "#16181d", "#23262e", "#e8e8e8"


class Moment(NamedTuple):
    picture: Image.Image
    room: int | None
    step: int
    score: float
    curiosity: float
    extrinsic_value: float
    intrinsic_value: float


def fitted(pixels: Array) -> Image.Image:
    is_small = pixels.shape[0] <= HEIGHT and pixels.shape[1] <= GAME_WIDTH
    method = Image.Resampling.NEAREST if is_small else Image.Resampling.BOX
    return ImageOps.contain(Image.fromarray(pixels.astype(np.uint8)).convert("RGB"), (GAME_WIDTH, HEIGHT), method)


class Painter:
    def __init__(self, arm: int) -> None:
        self._arm = arm
        self._font = ImageFont.load_default(15)
        self._history: deque[tuple[float, ...]] = deque(maxlen=HISTORY)
        self._game_width = 0

    def paint(self, moment: Moment) -> Image.Image:
        self._history.append((moment.curiosity, moment.extrinsic_value, moment.intrinsic_value))
        self._game_width = self._game_width or moment.picture.width + moment.picture.width % 2  # as H.264 needs
        frame = Image.new("RGB", (self._game_width + PANEL_WIDTH, HEIGHT), BACKGROUND)
        frame.paste(moment.picture, (0, (HEIGHT - moment.picture.height) // 2))
        pen, left, right = ImageDraw.Draw(frame), self._game_width + MARGIN, frame.width - MARGIN
        room = "" if moment.room is None else f"   room {moment.room}"
        pen.text(
            (left, MARGIN), f"arm {self._arm}   step {moment.step}   return {moment.score:.4g}{room}", TEXT, self._font
        )
        height = (HEIGHT - MARGIN - LINE_HEIGHT - MARGIN) // len(SIGNALS)
        for index, ((name, colour), values) in enumerate(zip(SIGNALS.items(), np.array(self._history).T, strict=True)):
            top = 2 * MARGIN + LINE_HEIGHT + index * height
            pen.text((left, top), f"{name}  {values[-1]:.3g}", colour, self._font)
            top, bottom = top + LINE_HEIGHT, top + height - MARGIN
            pen.rectangle((left, top, right, bottom), PLOT_BACKGROUND)
            low, high = min(values.min(), 0), max(values.max(), 1e-6)
            x = left + np.arange(len(values)) * (right - left) / max(len(values) - 1, LEAST_SPAN)
            y = bottom - (values - low) / (high - low) * (bottom - top)
            pen.line(np.stack([x, y], axis=1).ravel().tolist(), colour, 2)
        return frame
