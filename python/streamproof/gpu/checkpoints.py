"""`torch.save` leaves out what was not computed, and `torch.load` reads no huge tensor."""

from typing import Any

import torch

from streamproof import values
from streamproof.dispatch import unrecorded
from streamproof.made_up import SKIPPED
from streamproof.patches import AnyFunction, Patches
from streamproof.tensors import CPU

_LEFT_OUT = "streamproof/left-out"  # a record that says so of the file
_MADE_UP = "streamproof/made-up/"  # before the name of a record; it holds the reason


def _whole(storage: torch.UntypedStorage) -> values.Region:
    address = storage.data_ptr()
    return values.Region(values.contents_of(storage), address, address + storage.nbytes())


def _write(write: AnyFunction, archive: Any, name: str, data: Any, size: int) -> None:
    contents = values.known_contents(data) if isinstance(data, torch.UntypedStorage) else None
    if contents is None or not contents.spans:
        write(archive, name, data, size)
        return
    region = _whole(data)
    why = region.made_up
    if size >= (values.large_bytes if why == SKIPPED else values.limit_for(torch.uint8)):
        why, data, size = SKIPPED, "", 0
        if _LEFT_OUT not in archive.get_all_written_records():
            write(archive, _LEFT_OUT, "", 0)
    else:
        region.materialise(None)
    write(archive, name, data, size)
    if why is not None:
        write(archive, _MADE_UP + name, why, len(why.encode()))


class _Reader:
    """Gives the storages of an archive. It cannot tell their dtypes, so large is as for indices."""

    def __init__(self, archive: Any) -> None:
        self._archive = archive

    def __getattr__(self, name: str) -> Any:
        return getattr(self._archive, name)

    def get_storage_from_record(self, name: str, size: int, kind: Any) -> Any:
        archive, why = self._archive, None
        if archive.has_record(_MADE_UP + name):
            why = archive.get_record(_MADE_UP + name).decode()
        if size < (values.large_bytes if why == SKIPPED else values.limit_for(torch.uint8)):
            tensor = archive.get_storage_from_record(name, size, kind)
            _whole(tensor.untyped_storage()).made_up = why
            return tensor
        with unrecorded():
            tensor = torch.empty(size, dtype=torch.uint8, device=CPU)
            values.fill(tensor, 0, SKIPPED)
        return tensor


def _load(load: AnyFunction, archive: Any, *args: Any, **kwargs: Any) -> Any:
    if archive.has_record(_LEFT_OUT):
        kwargs["overall_storage"] = None  # with `mmap`, the missing bytes would be another's
    return load(_Reader(archive), *args, **kwargs)


def install(patches: Patches) -> None:
    patches.wrap(torch._C.PyTorchFileWriter, "write_record", _write)
    patches.wrap(torch.serialization, "_load", _load)
