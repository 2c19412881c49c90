"""Draws the table "Beside the fastest peer" of docs/benchmarks.md as docs/benchmarks.svg: `nox -s chart`."""

import re
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
TARGET = 2
MET, MISSED = "#1f6f8b", "#d9822b"

section = (DOCS / "benchmarks.md").read_text(encoding="utf-8").partition("## Beside the fastest peer")[2]
rows = re.findall(r"^\| (.+?) \| (.+?) \|.*\| ([0-9.,]+)x \|$", section.partition("\n## ")[0], re.MULTILINE)
labels = [f"{job} ({peer})".replace("`", "") for job, peer, _ in rows]
leads = [float(lead.replace(",", "")) for _, _, lead in rows]

mpl.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "stalwart", "font.size": 10}
figure = Figure(figsize=(9, 1 + 0.32 * len(rows)), layout="constrained")
axes = figure.subplots()
# Each bar starts at a tie, so one that points left is a loss.
bars = axes.barh(labels, [lead - 1 for lead in leads], left=1, color=[MET if n >= TARGET else MISSED for n in leads])
axes.bar_label(bars, [f"{lead}x" for _, _, lead in rows], padding=3)
axes.axvline(1, color="black", linewidth=0.8)
axes.axvline(TARGET, color="grey", linestyle="--", linewidth=0.8, zorder=0)
axes.set(xscale="log", xlim=(min(leads) / 2.5, max(leads) * 3), xlabel="The peer's time over ours. The target is 2x")
axes.xaxis.set_major_formatter("{x:g}x")
axes.spines[["top", "right"]].set_visible(False)
axes.invert_yaxis()
figure.savefig(DOCS / "benchmarks.svg", metadata={"Date": None, "Creator": None})
