"""`streamproof record` puts this folder on PYTHONPATH, so Python runs this before the script."""

import importlib.machinery
import importlib.util
import os
import sys


def _load(name: str, folders: list[str]) -> None:
    spec = importlib.machinery.PathFinder.find_spec(name, folders)
    if spec is not None and spec.loader is not None:
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    before_script = None
    if "STREAMPROOF_COORDINATOR" in os.environ:
        # By its place, since the folder around the package must not shadow the user's packages.
        _load("streamproof", [os.path.dirname(os.path.dirname(here))])
        from streamproof.process import record_this_process

        before_script = record_this_process()
    _load("sitecustomize", sys.path)  # the one that this file hides
    if before_script is not None:
        before_script()


_start()
