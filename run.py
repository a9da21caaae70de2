"""Set up a virtual environment in this folder, and run something in it.

python run.py example           fit a Student t to each of 4,043 aircraft
python run.py test [arguments]  run the tests; the arguments go to pytest
python run.py lint              run ruff and mypy
python run.py benchmark NAME    run benchmarks/NAME.py
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / f".venv-{sys.version_info.major}.{sys.version_info.minor}"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def main(task="", *arguments):
    name, *options = arguments or ["speed"]
    tasks = {
        "example": ("examples", [["examples/flights.py"]]),
        "test": ("test", [["-m", "pytest", "--numprocesses=auto", "--maxprocesses=4", *arguments]]),
        "lint": (
            "lint",
            [["-m", "ruff", "check"], ["-m", "ruff", "format", "--check"], ["-m", "mypy"]],
        ),
        "benchmark": ("benchmarks", [[f"benchmarks/{name}.py", *options]]),
    }
    if task not in tasks:
        return __doc__
    extra, commands = tasks[task]
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    for command in [["-m", "pip", "install", "--quiet", "--editable", f".[{extra}]"], *commands]:
        if failure := subprocess.run([PYTHON, *command], cwd=ROOT).returncode:
            return failure
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
