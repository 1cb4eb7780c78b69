"""Joins depots' network namespaces to head office's, by links that delay every packet.

    links.py ROUND_TRIP_SECONDS OFFICE_PID DEPOT_PID...

Head office is 10.19.N.1 to the Nth depot, from 0. A line "N down" or "N up" on standard input cuts
or mends that link. It ends with its input. Not every kernel has netem, so the packets pass through here.
"""

import fcntl
import os
import select
import struct
import subprocess
import sys
import time
from collections import deque

TUNSETIFF = 0x400454CA
IFF_TUN_NO_PI = 0x1001


def open_end(name: str, pid: str, address: str) -> int:
    device = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH", name.encode(), IFF_TUN_NO_PI))
    subprocess.run(["ip", "link", "set", name, "netns", pid], check=True)
    for words in (
        f"address add {address}/24 dev {name}",
        f"link set {name} txqueuelen 10000 up",
    ):
        subprocess.run(
            ["nsenter", "--net", "--target", pid, "ip", *words.split()], check=True
        )
    return device


def relay(delay: float, routes: dict[int, tuple[int, int]]) -> None:
    """`routes` gives for each end its link's number and its other end."""
    is_down: dict[int, bool] = {}
    in_flight: deque[tuple[float, int, bytes]] = deque()
    while True:
        wait = max(in_flight[0][0] - time.monotonic(), 0) if in_flight else None
        for end in select.select([0, *routes], [], [], wait)[0]:
            if end == 0:
                order = os.read(0, 64).split()
                if not order:
                    return
                is_down[int(order[0])] = order[1] == b"down"
                continue
            number, other_end = routes[end]
            packet = os.read(end, 2048)
            if not is_down.get(number):
                in_flight.append((time.monotonic() + delay, other_end, packet))
        while in_flight and in_flight[0][0] <= time.monotonic():
            _, end, packet = in_flight.popleft()
            os.write(end, packet)


def main() -> None:
    round_trip, office, *depots = sys.argv[1:]
    routes: dict[int, tuple[int, int]] = {}
    for number, depot in enumerate(depots):
        near = open_end(f"office{number}", office, f"10.19.{number}.1")
        far = open_end(f"depot{number}", depot, f"10.19.{number}.2")
        routes |= {near: (number, far), far: (number, near)}
    print("ready", flush=True)
    relay(float(round_trip) / 2, routes)


main()
