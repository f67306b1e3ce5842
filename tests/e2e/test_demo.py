import os
import re
import subprocess
import sys

from harness import append, numbered
from harness.programs import ROOT


def test_the_demo_accounts_for_every_line_of_a_folder(pipe):
    logs = pipe.logs
    append(logs / "a/windows.log", ["\ufefffirst", "", *numbered(500), "bad \udcff byte"], end="\r\n")
    append(logs / "unfinished.log", ["no final newline"], end="")
    append(logs / "wtmp", ["\0\1\2"])
    command = [sys.executable, ROOT / "scripts/demo.py", "--name", pipe.name, logs]
    environment = {**os.environ, "PYTHONPATH": f"{ROOT}/scripts:{ROOT}/tests"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"written +503\s+indexed +503\s+lost +0\s+doubled +0\n", result.stdout)
    assert "Leaving out 'wtmp'" in result.stdout
    assert result.stdout.count("kill -9") == 10
