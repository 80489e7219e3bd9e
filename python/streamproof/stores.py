"""The stores through which ranks find each other."""

import itertools
import os
import sys
from pathlib import Path

import torch.distributed as dist

from streamproof.patches import Patches

_numbers = itertools.count()


def next_store() -> dist.Store:
    """A file beside the logs, so that no port is taken and no address of a cluster is called."""
    folder = Path(os.environ["STREAMPROOF_RECORDING"], ".messages")
    return dist.FileStore(str(folder / f"store-{next(_numbers)}"), -1)


def install(patches: Patches) -> None:
    rendezvous = sys.modules["torch.distributed.rendezvous"]
    patches.wrap(rendezvous, "_create_c10d_store", lambda *_args, **_options: next_store())
