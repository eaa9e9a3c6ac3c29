"""Results as a bar chart: a panel for each thread count, a bar for each model and peer."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .results import TITLES, Result, by_threads, mean_speedup, threads_title

COLOURS = {"onnxruntime": "#2f6fb3", "openvino": "#e0a030"}


def draw_panel(axes: Axes, results: Sequence[Result]) -> None:
    peers = list(results[0].peers)
    rows = np.arange(len(results) + 1)
    height = 0.8 / len(peers)
    for index, peer in enumerate(peers):
        speedups = [*(result.speedup(peer) for result in results), mean_speedup(results, peer) or 0]
        positions = rows - 0.4 + (index + 0.5) * height
        bars = axes.barh(positions, speedups, height, color=COLOURS[peer], label=f"over {TITLES[peer]}")
        axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(rows, [*(result.model for result in results), "geometric mean"])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.margins(x=0.12)
    axes.set_xlabel("Ingot's speedup")
    axes.spines[["top", "right"]].set_visible(False)


def draw(results: Sequence[Result], path: Path) -> None:
    # A model outside the mean measures the cost of a call, on a scale that would flatten the others.
    groups = by_threads([result for result in results if result.in_mean] or results)
    rows = max(map(len, groups.values()))
    figure = Figure(figsize=(5 * len(groups), 1.6 + 0.4 * rows), layout="constrained")
    panels = figure.subplots(1, len(groups), sharex=True, squeeze=False)[0]
    for axes, (threads, group) in zip(panels, groups.items(), strict=True):
        draw_panel(axes, group)
        axes.set_title(threads_title(threads))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    # Equal results give equal files, with text kept as text.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ingot"}):
        figure.savefig(path, metadata={"Date": None})
