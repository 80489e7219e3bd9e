"""The exchange of values between ranks that do not run at the same time."""

from streamproof.exchange import Exchange, Message
from streamproof.groups import Group
from streamproof.mailbox import Mailbox
from streamproof.transfers import Transfer

_MAX_FLOATS = 16
_MAX_BYTES = 1 << 24


def _may_steer(transfer: Transfer) -> bool:
    """Sizes, indices, pickles and single losses do. Weights and activations seldom do."""
    if transfer.kind not in ("broadcast", "send", "recv"):
        return False
    tensor = transfer.tensors[0]
    if tensor.is_floating_point() or tensor.is_complex():
        return 0 < tensor.numel() <= _MAX_FLOATS
    return 0 < tensor.nbytes <= _MAX_BYTES


class ExchangeApart(Exchange):
    """Only what may steer a script is carried, and only to higher ranks. The rest is made up."""

    missing = "the ranks were recorded one after another"

    def __init__(self, mailbox: Mailbox, rank: int, group: Group, transfer: Transfer) -> None:
        super().__init__(None, rank, group, transfer)
        self._mailbox = mailbox
        self._carried = _may_steer(transfer)

    def has_arrived(self) -> bool:
        return True

    def _post_to_others(self, ranks: list[int], message: Message) -> None:
        if ranks and self._carried:
            self._mailbox.send(self._key, bytes([message.made_up is not None]) + message.data)

    def _fetch(self, sender: int) -> Message | None:
        data = self._mailbox.receive(self._key, sender) if self._carried else None
        if data is None or len(data) - 1 != self._transfer.outputs[0].nbytes:
            return None
        return Message(self._call, data[1:], self.missing if data[0] else None)
