"""Real QGIS without a screen, in a process of Debian's Python."""

import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.debian import PYTHON

DRIVER = Path(__file__).with_name("qgis_driver.py")
IS_INSTALLED = Path("/usr/lib/python3/dist-packages/qgis").is_dir()


class Qgis:
    """Its methods are the functions of the driver."""

    def __init__(self, process):
        self.process = process

    def __getattr__(self, function):
        def call(*arguments, **keywords):
            print(
                json.dumps([function, arguments, keywords], default=str), file=self.process.stdin, flush=True
            )
            answer = self.process.stdout.readline()
            assert answer, f"QGIS stopped in {function}"
            return json.loads(answer)

        return call


@contextmanager
def running_qgis():
    with tempfile.TemporaryDirectory() as home:
        settings = {
            "PATH": os.defpath,
            "HOME": home,
            "XDG_RUNTIME_DIR": home,
            "QT_QPA_PLATFORM": "offscreen",
            "TZ": "UTC",
            "LANG": "C.UTF-8",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([PYTHON, DRIVER], env=settings, text=True, **pipes) as process:
            try:
                yield Qgis(process)
            finally:
                process.kill()
