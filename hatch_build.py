"""Compile the kernels while a wheel is built, so that no user waits for that at the first call."""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

KERNELS = Path("robustframe", "kernels")


class CompileKernels(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            in_place = self.root / KERNELS / "compiled"
            shutil.rmtree(in_place, ignore_errors=True)
            self._compile(in_place, "--processor", "own")
            return
        self._objects = tempfile.TemporaryDirectory()  # Removed when the build ends.
        self._compile(Path(self._objects.name))
        build_data["force_include"][self._objects.name] = (KERNELS / "compiled").as_posix()
        # The code is for one system and architecture, but calls nothing in Python, so any version will do.
        system = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{system}")

    def _compile(self, folder: Path, *options: str) -> None:
        subprocess.run([sys.executable, self.root / KERNELS / "compiler", folder, *options], check=True)
