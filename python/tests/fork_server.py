"""Imports PyTorch once, and forks for each rank of each script, which saves most of the time.

python fork_server.py serve SOCKET MODULE...
streamproof record ... -- python -IS fork_server.py run SOCKET SCRIPT ARGS...
"""

import json
import os
import socket
import sys


def run(address, words):
    """Has the server run the script in this process's place."""
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        request = json.dumps([words, os.getcwd(), dict(os.environ)]).encode()
        socket.send_fds(server, [request + b"\n"], [0, 1, 2])
        return (server.recv(1) or b"\1")[0]


def become_rank(client, recorder):
    import atexit
    import threading
    import traceback
    import types

    from streamproof import process

    start, streams, *_ = socket.recv_fds(client, 1, 3)
    sys.argv, folder, environment = json.loads(start + client.makefile("rb").readline())
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:1] = [os.path.dirname(sys.argv[0]), *environment["PYTHONPATH"].split(os.pathsep)[1:]]
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = sys.argv[0]
    code = 0
    try:
        process.take_rank()
        process.RecordedProcess(recorder).start()
        with open(sys.argv[0], "rb") as script:
            exec(compile(script.read(), sys.argv[0], "exec"), vars(main))
    except SystemExit as error:
        code = 1 if isinstance(error.code, str) else error.code or 0
    except BaseException:
        traceback.print_exc()
        code = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    client.send(bytes([code]))
    os._exit(code)


def serve(address, modules):
    import importlib.util
    import signal
    from pathlib import Path

    from streamproof import process

    recorder = process.prepare_torch(Path(importlib.util.find_spec("torch").origin).parent)
    session = "streamproof.cpu.session" if recorder == "cpu" else "streamproof.gpu.session"
    for name in ("torch", "torch._dynamo", session, *modules):
        importlib.import_module(name)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        print("ready", flush=True)
        while True:
            with listener.accept()[0] as client:
                if os.fork() == 0:
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    become_rank(client, recorder)


if __name__ == "__main__":
    sys.exit({"run": run, "serve": serve}[sys.argv[1]](sys.argv[2], sys.argv[3:]))
