"""`torch.save` leaves out what was not computed, and `torch.load` reads no huge tensor."""

from typing import Any

import torch

from streamproof import current, made_up, values
from streamproof.dispatch import unrecorded
from streamproof.made_up import SKIPPED
from streamproof.patches import AnyFunction, Patches
from streamproof.tensors import CPU

_LEFT_OUT = "streamproof/left-out"  # a record that says so of the file
_MADE_UP = "streamproof/made-up/"  # before the name of a record; it holds the reason


def _write(write: AnyFunction, archive: Any, name: str, data: Any, size: int) -> None:
    contents = values.known_contents(data) if isinstance(data, torch.UntypedStorage) else None
    if contents is None or not contents.spans:
        write(archive, name, data, size)
        return
    region = values.whole(data)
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


def _write_in_old_format(write: AnyFunction, storage: torch.UntypedStorage, *args: Any) -> None:
    """As `pickle` does, which has no place for what is made up."""
    if storage.device.type != "cpu":
        storage = storage.cpu()
    region, recording = values.whole(storage), current.session()
    if region.made_up:
        made_up.note_host_read(recording.log, recording.sites.here(), region.made_up)
    if storage.nbytes() <= values.MOST_COMPUTED or not region.made_up:
        region.materialise(None)
    write(storage, *args)


class _Reader:
    """Gives the storages of an archive. It is not told their dtypes."""

    allowance = values.HOST_ALLOWANCE  # of the process

    def __init__(self, archive: Any) -> None:
        self._archive = archive

    def __getattr__(self, name: str) -> Any:
        return getattr(self._archive, name)

    def get_storage_from_record(self, name: str, size: int, kind: Any) -> Any:
        archive, why = self._archive, None
        if archive.has_record(_MADE_UP + name):
            why = archive.get_record(_MADE_UP + name).decode()
        is_large = size >= values.large_bytes
        if is_large and (why == SKIPPED or size > min(_Reader.allowance, values.MOST_COMPUTED)):
            with unrecorded():
                tensor = torch.empty(size, dtype=torch.uint8, device=CPU)
                values.fill(tensor, 0, SKIPPED)
            return tensor
        _Reader.allowance -= size * is_large
        tensor = archive.get_storage_from_record(name, size, kind)
        values.whole(tensor.untyped_storage()).made_up = why
        return tensor


def _load(load: AnyFunction, archive: Any, *args: Any, **kwargs: Any) -> Any:
    if archive.has_record(_LEFT_OUT):
        kwargs["overall_storage"] = None  # with `mmap`, the missing bytes would be another's
    return load(_Reader(archive), *args, **kwargs)


def install(patches: Patches) -> None:
    patches.wrap(torch._C.PyTorchFileWriter, "write_record", _write)
    patches.wrap(torch.UntypedStorage, "_write_file", _write_in_old_format)
    patches.wrap(torch.serialization, "_load", _load)
