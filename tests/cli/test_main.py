import json
import subprocess
import sys
from pathlib import Path

import pytest

NOISY_SOLVER = """
import ctypes, cennkit
from cennkit.__main__ import start
compile = cennkit.compile
cennkit.compile = lambda job, **_: ctypes.CDLL(None).puts(b"solver chatter") and compile(job)
start()
"""


def test_chatter_of_a_c_library_stays_out_of_the_json():
    words = [sys.executable, "-c", NOISY_SOLVER, "compile", "edges", "--json"]
    done = subprocess.run(words, capture_output=True, check=True)
    assert json.loads(done.stdout)["robustness"] == 3 / 29
    assert b"solver chatter" in done.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["compile", "t.json", "-o", "./t.json"],
        ["export", "t.json", "--chips", "1x1", "-o", "t.json"],
        ["spice", "t.json", "i.txt", "-o", "i.txt"],
    ],
    ids=lambda words: words[0],
)
def test_output_never_replaces_an_input_of_another_kind(cli, words):
    files = {"t.json": '{"feedback": [[1]], "control": [[2]], "bias": 0}', "i.txt": "#.\n"}
    for name, text in files.items():
        Path(name).write_text(text)
    assert "uses that file" in cli(*words).stderr
    assert {name: Path(name).read_text() for name in files} == files
