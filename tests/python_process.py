"""Run a snippet in a new interpreter that can import these tests."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).parents[1]
# Room for a cold compile on a busy machine: this only turns a hang into a failure.
HANG_SECONDS = 600


def start(code, *args, cwd=None, **environment):
    """Start `code` in `cwd`, whose packages come first. A variable given as None is unset."""
    variables = {**os.environ, "PYTHONPATH": ROOT, **environment}
    return subprocess.Popen(
        [sys.executable, "-c", dedent(code), *map(str, args)],
        cwd=cwd,
        env={name: str(value) for name, value in variables.items() if value is not None},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, returncode=0, timeout=HANG_SECONDS):
    """The standard output and error of a process, which must end with `returncode`."""
    try:
        output, errors = process.communicate(timeout=timeout)
    finally:
        process.kill()
    assert process.returncode == returncode, errors
    return output, errors
