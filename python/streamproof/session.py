"""One rank being recorded."""

import re
from pathlib import Path

import torch

from streamproof.adapters import ADAPTERS
from streamproof.autograd import Autograd
from streamproof.collectives import Collectives
from streamproof.current import activate
from streamproof.imports import ImportWatch
from streamproof.log import Log, rank_file
from streamproof.mailbox import Mailbox
from streamproof.memory import Memory
from streamproof.operations import Operations
from streamproof.patches import Patches
from streamproof.sites import Sites
from streamproof.timeline import Timeline


def parse_version(text: str) -> tuple[int, int]:
    found = re.match(r"(\d+)\.(\d+)", text)
    if found is None:
        raise ValueError(f"{text!r} is no PyTorch version, such as 2.7")
    return int(found[1]), int(found[2])


class Session:
    def __init__(self, folder: Path, rank: int, ranks: int, torch_version: str | None) -> None:
        modelled = parse_version(torch_version or torch.__version__)
        self.rank = rank
        self.ranks = ranks
        self.device_index = 0
        header = {
            "rank": rank,
            "ranks": ranks,
            "torch": str(torch.__version__),
            "modelled_torch": "{}.{}".format(*modelled),
        }
        self.log = Log(rank_file(folder, rank), header)
        self.sites = Sites(self.log)
        self.timeline = Timeline(self.log, self.sites)
        self.memory = Memory(self.log, self.sites, self.timeline)
        self.autograd = Autograd(self.timeline, self.memory)
        self.mailbox = Mailbox(folder, rank)
        self.collectives = Collectives(self, before_2_8=modelled < (2, 8))
        self.operations = Operations(self)
        self.patches = Patches()
        self.imports = ImportWatch()

    def gpu(self, device: torch.device | None = None) -> torch.device:
        """The GPU that `cuda` or `cuda:1` names."""
        if device is None or device.index is None:
            return torch.device("cuda", self.device_index)
        return device

    def caveat_here(self, what: str, *, forbids_safe: bool = False) -> None:
        """Says what the script's current line does that cannot be recorded."""
        self.log.caveat(f"{self.sites.here().place} {what}", forbids_safe=forbids_safe)

    def start(self) -> None:
        activate(self)
        self.operations.__enter__()
        for install in ADAPTERS:
            install(self)

    def stop(self) -> None:
        """Puts PyTorch back as it was. The log stays open for its last records."""
        self.collectives.close()
        self.operations.__exit__(None, None, None)
        self.imports.stop()
        self.memory.close()
        activate(None)
        self.patches.undo()

    def end_log(self, exit_code: int | None) -> None:
        """Whoever knows how the script ended writes `exit`; without it the recording is cut off."""
        on_host_alone = self.timeline.script_made_streams and not self.memory.device_was_used
        if on_host_alone or not self.timeline.has_work:
            self.log.caveat(
                "nothing ran on the GPU: tensors are the host's until they are put on `cuda`",
                forbids_safe=True,
            )
        self.log.write("end")
        if exit_code is not None:
            self.log.write("exit", exit_code)
        self.log.close()
