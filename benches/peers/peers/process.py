"""Servers that last no longer than the benchmark."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"
START_TIMEOUT_SECONDS = 180


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        listeners = (socket.create_server((LOOPBACK, 0)) for _ in range(count))
        return [held.enter_context(each).getsockname()[1] for each in listeners]


@contextmanager
def server(
    command: Sequence[str],
    log: Path,
    connect: Callable[[], None],
    environment: Mapping[str, str] | None = None,
) -> Iterator[None]:
    """Runs `command`, and enters once `connect` no longer raises OSError."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            # The kernel stops it even if we are killed with no chance to.
            ["setpriv", "--pdeathsig", "KILL", *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=log.parent,
            env=environment,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while not succeeds(connect):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield
    finally:
        # Its data is about to be deleted, so a clean shutdown would only cost time.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def succeeds(connect: Callable[[], None]) -> bool:
    try:
        connect()
    except OSError:
        return False
    return True


def knock(address: Path | int) -> None:
    """Opens and closes a connection to a Unix socket or a loopback port."""
    if isinstance(address, int):
        socket.create_connection((LOOPBACK, address)).close()
    else:
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(address))
