"""Renew docs/report.png: the top of the report's first page, over the H100's reference rows.

Usage: python scripts/report-picture.py

It runs no job. It needs the `workflow` extra, and Chromium as `chromium`.
"""

import contextlib
import shutil
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
from PIL import Image

from hsilab.experiments.config.layout import METRICS
from hsilab.experiments.report.render import render

ROOT = Path(__file__).resolve().parents[1]
ROWS = ROOT / "results/reference/h100-paper.csv"
# Notices and explanations are hidden, so that the first verdicts fit in the picture.
HIDDEN = "<style>main p, .notice, figure, h2 { display: none; }</style>"

with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    METRICS.parent.mkdir()
    shutil.copy(ROWS, METRICS)
    studies = sorted(set(pd.read_csv(ROWS, usecols=["study"]).study))
    inputs = {"scale": "paper", "studies": studies, "scenes": [], "machines": []}
    render(ROOT / "notebooks/index.py", page := Path(folder, "index.html"), inputs)
    page.write_text(page.read_text("utf-8") + HIDDEN, "utf-8")
    # Chromium's sandbox does not start as root, and the page is our own.
    flags = ["--headless", "--no-sandbox", "--hide-scrollbars", "--window-size=1260,1000"]
    subprocess.run(["chromium", *flags, "--screenshot=page.png", page.as_uri()], check=True)
    picture = Image.open("page.png").convert("RGB").crop((0, 0, 1260, 620))
    picture.quantize(64, Image.Quantize.MAXCOVERAGE).save(ROOT / "docs/report.png", optimize=True)
