"""BVLC/caffe PR 2998, in PyTorch's terms; the shape of every threaded GPU prefetcher. Stand-alone.

A loader thread refills a device buffer on its own stream as soon as the trainer hands it back,
but the trainer has only queued its copy out of it. --fixed waits for that copy before handing
the buffer back.
"""

import queue
import sys
import threading

import torch

empty, full = queue.Queue(), queue.Queue()
empty.put(torch.empty(64, device="cuda"))


def load():
    stream = torch.cuda.Stream()
    for step in range(3):
        buffer = empty.get()
        with torch.cuda.stream(stream):
            buffer.copy_(torch.full((64,), float(step)).pin_memory(), non_blocking=True)
        stream.synchronize()
        full.put(buffer)


loader = threading.Thread(target=load, daemon=True)
loader.start()
batch = torch.empty(64, device="cuda")
for _ in range(3):
    buffer = full.get(timeout=30)
    batch.copy_(buffer)
    if "--fixed" in sys.argv:
        torch.cuda.current_stream().synchronize()
    empty.put(buffer)
    batch.square().sum()
loader.join()
