import json
import subprocess
import sys

NOISY_SOLVER = """
import ctypes, cennkit
from cennkit.cli.main import main
compile = cennkit.compile
cennkit.compile = lambda job, **_: ctypes.CDLL(None).puts(b"solver chatter") and compile(job)
main(["compile", "edges", "--json"])
"""


def test_chatter_of_a_c_library_stays_out_of_the_json():
    done = subprocess.run([sys.executable, "-c", NOISY_SOLVER], capture_output=True, check=True)
    assert json.loads(done.stdout)["robustness"] == 3 / 29
    assert b"solver chatter" in done.stderr
