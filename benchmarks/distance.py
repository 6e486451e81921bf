"""Puts a lab machine far away, by delaying every frame on its link. Not every kernel has netem."""

import contextlib
import queue
import socket
import subprocess
import threading
import time

from tests.lab.seal import BRIDGE

_ALL_PROTOCOLS = 3
# With this, a frame's unfinished checksum and segmentation travel with it.
_SOL_PACKET, _PACKET_VNET_HDR = 263, 15
_SO_RCVBUFFORCE = 33


def _tap(link):
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(_ALL_PROTOCOLS))
    tap.setsockopt(_SOL_PACKET, _PACKET_VNET_HDR, 1)
    tap.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 2**25)
    tap.bind((link, _ALL_PROTOCOLS))
    return tap


def _carry(source, sink, seconds):
    frames = queue.SimpleQueue()

    def receive():
        try:
            while True:
                frame, (_, _, direction, *_) = source.recvfrom(2**17)
                if direction != socket.PACKET_OUTGOING:
                    frames.put((time.monotonic() + seconds, frame))
        except OSError:  # the machine is off
            frames.put(None)

    def send():
        with contextlib.suppress(OSError):
            for due, frame in iter(frames.get, None):
                time.sleep(max(0, due - time.monotonic()))
                sink.send(frame)

    for work in (receive, send):
        threading.Thread(target=work, daemon=True).start()


def move_away(machine, round_trip_seconds):
    near, far = f"{machine.link}-near", f"{machine.link}-far"
    changes = [
        f"set {machine.link} nomaster arp off",
        f"add {near} up master {BRIDGE} type veth peer name {far}",
    ]
    script = "".join(f"link {change}\n" for change in [*changes, f"set {far} up arp off"])
    subprocess.run(["ip", "-batch", "-"], input=script, text=True, check=True)
    ends = _tap(machine.link), _tap(far)
    _carry(*ends, round_trip_seconds / 2)
    _carry(*reversed(ends), round_trip_seconds / 2)
