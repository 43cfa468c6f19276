"""Run one of our R scripts, for the reference values and the benchmarks."""

import json
import os
import shutil
import subprocess


def run_r(script, request):
    """Give `request` to `script` as JSON on its standard input, and return the JSON that it prints."""
    if not shutil.which("Rscript"):
        raise SystemExit("This needs Rscript on PATH, with the packages robustbase, MASS and jsonlite.")
    done = subprocess.run(
        ["Rscript", script],
        input=json.dumps(request),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
    )
    return json.loads(done.stdout)
