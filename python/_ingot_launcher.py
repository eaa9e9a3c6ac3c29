"""The `ingot` that pip puts on the PATH, which hands its process over to the program in the package.

The program stays in the package because no path from the folder of scripts to there, or to the libraries
that it loads, holds for every kind of installation. This module is outside the package so that no command
waits for NumPy's import.
"""

import os
import signal
import sys


def main() -> None:
    program = f"{__file__.rpartition('/')[0]}/ingot/compiler/bin/ingot"  # pathlib is slow to import
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the program would inherit
    os.execv(program, sys.argv)
