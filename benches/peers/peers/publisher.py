"""Publishes packets as persistent messages, with confirms pipelined."""

from collections.abc import Sequence

import pika
from pika.channel import Channel
from pika.connection import Connection
from pika.spec import Basic

from .rabbitmq_server import QUEUE

# As in the storm: one packet in flight for each tracker.
MAX_UNCONFIRMED = 3000
PERSISTENT = pika.BasicProperties(delivery_mode=pika.DeliveryMode.Persistent)


class Publisher:
    def __init__(self, packets: Sequence[bytes]) -> None:
        self._packets = packets
        self._published = 0
        self._unconfirmed: set[int] = set()
        self._confirmed_through = 0

    def run(self, address: pika.ConnectionParameters) -> None:
        """Returns once the broker has confirmed every packet."""
        connection: pika.SelectConnection = pika.SelectConnection(
            address,
            on_open_callback=self._open_channel,
            on_open_error_callback=lambda *_: connection.ioloop.stop(),
            on_close_callback=lambda *_: connection.ioloop.stop(),
        )
        connection.ioloop.start()
        if self._unconfirmed or self._published < len(self._packets):
            raise RuntimeError("lost the broker before it confirmed every packet")

    def _open_channel(self, connection: Connection) -> None:
        connection.channel(on_open_callback=self._start)

    def _start(self, channel: Channel) -> None:
        channel.confirm_delivery(
            lambda frame: self._confirm(channel, frame.method),
            callback=lambda _frame: self._fill_window(channel),
        )

    def _fill_window(self, channel: Channel) -> None:
        room = MAX_UNCONFIRMED - len(self._unconfirmed)
        for packet in self._packets[self._published : self._published + room]:
            channel.basic_publish("", QUEUE, packet, PERSISTENT)
            self._published += 1
            self._unconfirmed.add(self._published)
        if not self._unconfirmed:
            channel.connection.close()

    def _confirm(self, channel: Channel, ack: Basic.Ack | Basic.Nack) -> None:
        if ack.NAME != Basic.Ack.NAME:
            raise RuntimeError(f"the broker refused a packet: {ack}")
        assert ack.delivery_tag is not None
        if ack.multiple:
            tags = range(self._confirmed_through + 1, ack.delivery_tag + 1)
            self._unconfirmed.difference_update(tags)
            self._confirmed_through = ack.delivery_tag
        else:
            self._unconfirmed.remove(ack.delivery_tag)
        self._fill_window(channel)
