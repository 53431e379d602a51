"""A line in the registry is all that the command line needs to know of a method."""

import subprocess
import sys

from tests.debian import CHECKOUT

HELP_WITH_A_NEW_METHOD = """
import atexit, sys
from trajseg_db.core.methods import METHODS

METHODS["novel"] = "novel.Novel"
atexit.register(lambda: print("loaded:", sorted({"numpy", "numba", "psycopg"} & set(sys.modules))))

from trajseg_db.cli import main

main(["segment", "--help"])
"""


def test_help_lists_a_new_method_and_loads_no_large_library():
    shown = subprocess.check_output([sys.executable, "-c", HELP_WITH_A_NEW_METHOD], cwd=CHECKOUT, text=True)
    assert "novel" in shown
    assert shown.endswith("loaded: []\n")
