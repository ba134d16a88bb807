from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from icdkeras.errors import InputError
from icdkeras.metrics.calibration import Bin
from icdkeras.storage import atomic_file


def check_plot_name(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"A plot's name must end in .png, .svg or .pdf. Received: {path}")


def write_reliability_plot(path: Path, bins: Sequence[Bin], title: str) -> None:
    """How often codes are right, against the probability that they were given."""
    figure = Figure(figsize=(5.5, 5.5), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], "--", color="grey", label="Perfect calibration")
    points = [b.probability for b in bins], [b.frequency for b in bins]
    axes.plot(*points, "o-", clip_on=False, label="The model, with the count of codes")
    for probability, frequency, size in bins:
        axes.annotate(f"{size:,}", (probability, frequency), (5, -12), textcoords="offset points")
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="Probability", ylabel="Share that is right")
    axes.set_title(title, fontsize="medium", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper left", frameon=False)
    with atomic_file(path) as scratch:
        figure.savefig(scratch, dpi=150)
