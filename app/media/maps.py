"""Pictures of exploration: the cells visited in each stretch of training, or the rooms of one episode."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from ...files import output_file, read_rows

PANELS, COLUMNS = 12, 6
PYRAMID = (range(3), range(3, 8), range(8, 15), range(15, 24))  # Montezuma's rooms, by floor


def write_map(path: Path, *, visits: Path, rooms: Mapping[int, int]) -> None:
    """Writes nothing for an environment that has neither."""
    rows = read_rows(visits)[0]
    if rooms or rows:
        with output_file(path) as file:
            (_rooms(rooms) if rooms else _cells(rows)).savefig(file, format="png", dpi=100)


def _cells(rows: list[dict[str, Any]]) -> Figure:
    cells = [{tuple(map(int, key.split(","))): count for key, count in row.items() if "," in key} for row in rows]
    stretches = np.array_split(np.arange(len(rows)), min(PANELS, len(rows)))
    counts = np.zeros((len(stretches), *(np.max([cell for row in cells for cell in row], axis=0) + 1)))
    for panel_counts, stretch in zip(counts, stretches, strict=True):
        for cell, count in (item for index in stretch for item in cells[index].items()):
            panel_counts[cell] += count

    lines = math.ceil(len(counts) / COLUMNS)
    columns = math.ceil(len(counts) / lines)
    figure, norm = Figure(figsize=(1.2 + 1.8 * columns, 2 * lines), layout="constrained"), LogNorm(1, counts.max() + 1)
    for index, stretch in enumerate(stretches):
        panel = figure.add_subplot(lines, columns, index + 1, xticks=[], yticks=[])
        panel.set_title(f"to step {rows[stretch[-1]]['step']:,}", fontsize=10)
        image = panel.imshow(counts[index], norm=norm)
    figure.colorbar(image, ax=figure.axes, label="steps spent in the cell")
    return figure


def _rooms(steps: Mapping[int, int]) -> Figure:
    figure = Figure(figsize=(7, 3), layout="constrained")
    panel = figure.add_subplot(title=f"{len(steps)} of 24 rooms reached in one episode")
    counts = np.zeros((len(PYRAMID), len(PYRAMID[-1])))
    for floor, rooms in enumerate(PYRAMID):
        for column, room in enumerate(rooms, start=len(PYRAMID) - 1 - floor):
            counts[floor, column] = steps.get(room, 0)
            panel.text(column, floor, str(room), ha="center", va="center", bbox={"facecolor": "w", "boxstyle": "round"})
    figure.colorbar(panel.imshow(counts, norm=LogNorm(1, counts.max() + 1)), label="steps spent in the room")
    panel.axis("off")
    return figure
