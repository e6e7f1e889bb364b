"""Starts the command that the wheel holds. It stands outside the package so as not to wait for NumPy and xarray."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(os.path.abspath(__file__)), "sgdcast", "bin", "sgdcast")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that.
    os.execv(program, [program, *sys.argv[1:]])
