"""A sample of the generated problems with known answers. validation/generated/hunt.py runs a thousand."""

import subprocess
import sys

from conftest import BUILD, ROOT


def test_generated_problems_are_answered_within_the_tolerance():
    hunt = [sys.executable, "-B", ROOT / "validation/generated/hunt.py", "--program", BUILD / "bin/sgdcast"]
    done = subprocess.run([*hunt, "--count", "36"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| all | 36 | 0 | 0 |" in done.stdout
