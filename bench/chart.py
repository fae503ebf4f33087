"""Draws the races' ratios as bars."""

from pathlib import Path

from race import Outcome
from workloads import YARDSTICKS


def draw(path: Path, races: dict[str, list[Outcome]]) -> None:
    """One bar for each workload: its fastest peer's time over SparseFuse's."""
    # It comes with the peers, and SparseFuse alone has nothing to draw.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    ratios, labels = [], []
    names = []
    for name, (ours, *others) in races.items():
        peers = [outcome for outcome in others if outcome.contender not in YARDSTICKS]
        if peers:
            fastest = min(peers, key=lambda peer: peer.seconds)
            names.append(name)
            ratios.append(fastest.seconds / ours.seconds)
            labels.append(f"{ratios[-1]:.1f}x {fastest.contender}")

    figure = Figure(figsize=(7.5, 0.8 + 0.2 * len(names)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(names, ratios, color=["#2a6f97" if r >= 1 else "#c8553d" for r in ratios])
    axes.bar_label(bars, labels, padding=3, fontsize=8)
    axes.axvline(1, color="#555555", linewidth=0.8)
    axes.set_xlabel("the fastest peer's time over SparseFuse's")
    axes.tick_params(axis="y", length=0, labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(x=0.2, y=0.01)
    axes.invert_yaxis()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}):
        figure.savefig(path)
