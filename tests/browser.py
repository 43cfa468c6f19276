"""Headless Chromium on a local file. `python -m tests.browser` makes the README's picture of the report."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from robustframe.cli.main import execute

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
]


def browse(page, *flags):
    """What Chromium prints for the page."""
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [CHROMIUM, *_FLAGS, *as_root, f"--user-data-dir={profile}", *flags, page.as_uri()]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def main():
    from PIL import Image

    picture = Path(__file__).parents[1] / "docs" / "images" / "report.png"
    with tempfile.TemporaryDirectory() as folder:
        execute(["demo", "--out", folder, "--quiet"])
        browse(Path(folder, "report.html"), "--window-size=1120,1500", f"--screenshot={picture}")
    Image.open(picture).quantize(method=Image.Quantize.MAXCOVERAGE).save(picture, optimize=True)


if __name__ == "__main__":
    main()
