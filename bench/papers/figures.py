"""Draws the figures of docs/papers.md."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image


def _save(figure: Figure, folder: Path, name: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / name, dpi=90)
    with Image.open(folder / name) as image:
        small = image.convert("RGB").quantize(128)  # a palette makes the file far smaller
    small.save(folder / name, optimize=True)
    print(f"Drew {folder / name}\n")


def weights(
    filters: dict[str, np.ndarray], chosen: dict[str, int], rate: float, folder: Path
) -> None:
    figure = Figure((9, 4.4), layout="constrained")
    panels = figure.subplots(len(chosen), sharex=True)
    for axes, (title, row) in zip(panels, chosen.items(), strict=True):
        for (moment, layer), width in zip(filters.items(), (1.8, 0.7), strict=True):
            hz = np.linspace(0, rate / 2, layer.shape[1], endpoint=False)
            axes.plot(hz, layer[row], linewidth=width, label=moment)
        axes.set(title=title, ylabel="Weight")
    panels[-1].set(xlabel="Hz")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    _save(figure, folder, "vsf-weights.png")


def feature_maps(maps: dict[str, np.ndarray], labels: np.ndarray, folder: Path) -> None:
    figure = Figure((9, 4), layout="constrained")
    for axes, (moment, points) in zip(figure.subplots(1, len(maps)), maps.items(), strict=True):
        for label in np.unique(labels):
            axes.scatter(*points[labels == label].T, s=6, linewidths=0, label=label)
        axes.set(title=moment, xticks=[], yticks=[])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", markerscale=3)
    _save(figure, folder, "vsf-tsne.png")
