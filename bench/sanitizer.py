#!/usr/bin/env python3
"""Feeds PyTorch's CUDA sanitizer the calls of zero2-5606, and prints the CPU seconds that it takes.

Usage: bench/sanitizer.py BUCKETS

It needs no GPU. The sanitizer is given its best case: it walks the Python stack at each launch, so
the stack is as shallow as it can be, and the garbage collector is off. Importing torch, declaring
the tensors and building the arguments are not timed.
"""

import gc
import sys
import time

from torch.cuda._sanitizer import EventHandler

DEFAULT, REDUCTION, EVENT = 0, 1, 7
buckets = int(sys.argv[1])

handler = EventHandler()
handler._handle_stream_creation(REDUCTION)
handler._handle_event_creation(EVENT)
launch = handler._handle_kernel_launch
record, wait = handler._handle_event_record, handler._handle_event_wait

# It knows whole tensors only: 0 and 1 are the `ipg` buffers, and the rest are parts of `shard`.
tensors = [{pointer} for pointer in range(2 + buckets)]
names: dict[int, list[str]] = {pointer: [] for pointer in range(2 + buckets)}
nothing: set[int] = set()
for pointer in names:
    handler._handle_memory_allocation(pointer)

gc.disable()
races = []
start = time.process_time()
for bucket in range(buckets):
    ipg = tensors[bucket % 2]
    races += launch(DEFAULT, nothing, ipg, nothing, "backward", names)
    record(EVENT, DEFAULT)
    wait(EVENT, REDUCTION)
    record(EVENT, REDUCTION)
    wait(EVENT, DEFAULT)
    races += launch(REDUCTION, nothing, ipg, nothing, "all_reduce", names)
    races += launch(REDUCTION, ipg, tensors[2 + bucket], nothing, "copy_", names)
seconds = time.process_time() - start

if races:
    sys.exit("the sanitizer found a race in a safe schedule")
if not launch(DEFAULT, tensors[-1], nothing, nothing, "unordered_read", names):
    sys.exit("the sanitizer missed a race, so it was not fed properly")
print(seconds)
