"""Results as a bar chart: a panel for each thread count, a bar for each model and peer, untuned and tuned."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .results import TITLES, Result, by_threads, mean_speedup, threads_title

COLOURS = {"onnxruntime": "#2f6fb3", "openvino": "#e0a030"}
TUNED_COLOURS = {"onnxruntime": "#173a60", "openvino": "#8f5f0a"}


def series_of(result: Result) -> list[tuple[str, bool]]:
    """Each peer, with whether it is the tuned pair that it is held against."""
    return [(peer, tuned) for peer in result.peers for tuned in ([False, True] if result.tuned else [False])]


def draw_panel(axes: Axes, results: Sequence[Result]) -> None:
    series = series_of(results[0])
    rows = np.arange(len(results) + 1)
    height = 0.8 / len(series)
    for index, (peer, tuned) in enumerate(series):
        speedups = [*(r.speedup(peer, tuned) for r in results), mean_speedup(results, peer, tuned) or 0]
        positions = rows - 0.4 + (index + 0.5) * height
        colour, label = (TUNED_COLOURS[peer], "tuned, over") if tuned else (COLOURS[peer], "over")
        bars = axes.barh(positions, speedups, height, color=colour, label=f"{label} {TITLES[peer]}")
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
    row_inches = max(0.4, 0.16 * len(series_of(results[0])))
    figure = Figure(figsize=(5 * len(groups), 1.6 + row_inches * rows), layout="constrained")
    panels = figure.subplots(1, len(groups), sharex=True, squeeze=False)[0]
    for axes, (threads, group) in zip(panels, groups.items(), strict=True):
        draw_panel(axes, group)
        axes.set_title(threads_title(threads))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    # Equal results give equal files, with text kept as text.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ingot"}):
        figure.savefig(path, metadata={"Date": None})
