"""What cannot be seen is said beside the verdict."""

import threading

import pytest
import torch

import support
from test_streams import ones


def replay_a_graph():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        ones()
    graph.replay()


def write_through_numpy():
    pinned = torch.ones(2).pin_memory()
    array = pinned.numpy()
    pinned.cuda(non_blocking=True)
    array[0] = 2
    torch.cuda.synchronize()


def torch_compile_orders_streams():
    torch.compile(lambda: torch.cuda.Stream().wait_stream(torch.cuda.current_stream()))()


def use_a_thread():
    thread = threading.Thread(target=ones)
    thread.start()
    thread.join()


def use_a_thread_on_a_device_tensor():
    thread = threading.Thread(target=ones().add_, args=(1,))
    thread.start()
    thread.join()


@pytest.mark.parametrize(
    ("unseen", "words", "verdict"),
    [
        (lambda: torch.compile(torch.sin)(ones()), "torch.compile", "safe"),
        (lambda: torch.compile(torch.nn.Tanh())(ones()), "torch.compile", "safe"),
        (lambda: ones().data_ptr(), "raw pointer", "incomplete"),
        (lambda: torch.cuda.Stream().cuda_stream, "raw stream", "incomplete"),
        (lambda: torch.cuda.ExternalStream(7), "stream of C++ code", "incomplete"),
        (write_through_numpy, "NumPy", "incomplete"),
        (lambda: ones().to("cuda:1"), "two GPUs", "incomplete"),
        (lambda: torch.cuda.Stream("cuda:1"), "more than one GPU", "incomplete"),
        (torch_compile_orders_streams, "orders streams", "incomplete"),
        (lambda: torch.utils.dlpack.to_dlpack(ones()), "to_dlpack", "incomplete"),
        (replay_a_graph, "CUDA graph", "incomplete"),
        (use_a_thread, "second Python thread", "incomplete"),
        (use_a_thread_on_a_device_tensor, "second Python thread", "incomplete"),
    ],
)
def test_check_repeats_the_caveat(recorded, unseen, words, verdict):
    folder = recorded(lambda: (ones(), unseen()))
    report = support.check(folder)
    assert (report.verdict, words in report.caveats) == (verdict, True)
    assert words in " ".join(support.run("check", folder).stdout.split())


def test_a_script_that_never_uses_the_gpu_is_not_called_safe(judge):
    report = judge(lambda: torch.ones(8).sum())
    assert (report.verdict, "nothing ran on the GPU" in report.caveats) == ("incomplete", True)
