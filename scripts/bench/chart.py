"""Results as a bar chart: a panel for each thread count, and a bar for each model, untuned and tuned."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .results import TITLES, Result, by_threads, mean_speedup, peers_in, threads_title

COLOURS = {"untuned": "#2f6fb3", "tuned": "#173a60"}


def draw_panel(axes: Axes, results: Sequence[Result]) -> None:
    series = list(COLOURS) if results[0].tuned else ["untuned"]
    rows = np.arange(len(results) + 1)
    height = 0.7 / len(series)
    for index, name in enumerate(series):
        tuned = name == "tuned"
        speedups = [*(r.speedup(tuned=tuned) for r in results), mean_speedup(results, tuned=tuned) or 0]
        positions = rows - 0.35 + (index + 0.5) * height
        bars = axes.barh(positions, speedups, height, color=COLOURS[name], label=name)
        axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(rows, [*(result.model for result in results), "geometric mean"])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.margins(x=0.12)
    peers = [TITLES[peer] for peer in peers_in(results)]
    axes.set_xlabel(f"Ingot's speedup over {'the faster of' * (len(peers) > 1)}\n{' and '.join(peers)}")
    axes.spines[["top", "right"]].set_visible(False)


def draw(results: Sequence[Result], path: Path) -> None:
    # A model outside the mean measures the cost of a call, on a scale that would flatten the others.
    groups = by_threads([result for result in results if result.in_mean] or results)
    rows = max(map(len, groups.values()))
    figure = Figure(figsize=(5 * len(groups), 1.6 + 0.35 * rows), layout="constrained")
    panels = figure.subplots(1, len(groups), sharex=True, squeeze=False)[0]
    for axes, (threads, group) in zip(panels, groups.items(), strict=True):
        draw_panel(axes, group)
        axes.set_title(threads_title(threads))
    if results[0].tuned:
        figure.legend(
            *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
        )
    # Equal results give equal files, with text kept as text.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ingot"}):
        figure.savefig(path, metadata={"Date": None})
