"""Moves packets from the queue into MariaDB, acknowledging each after its commit."""

import threading

import pika

from .mariadb_server import INSERT, ROWS_PER_INSERT, MariaDb
from .rabbitmq_server import QUEUE
from .storm import FIXES_PER_PACKET

PACKETS_PER_INSERT = ROWS_PER_INSERT // FIXES_PER_PACKET
# The next batches arrive while this one commits.
PREFETCH = 5 * PACKETS_PER_INSERT
# How long a short batch, such as the last, waits for more.
LINGER_SECONDS = 0.05


class Countdown:
    """The packets that no consumer has committed yet."""

    def __init__(self, packets: int) -> None:
        self._lock = threading.Lock()
        self.remaining = packets

    def subtract(self, packets: int) -> None:
        with self._lock:
            self.remaining -= packets


def consume(
    address: pika.ConnectionParameters, database: MariaDb, countdown: Countdown
) -> None:
    with pika.BlockingConnection(address) as connection, database.cursor() as cursor:
        channel = connection.channel()
        channel.basic_qos(prefetch_count=PREFETCH)
        batch: list[bytes] = []
        last_tag = 0
        for delivery, _, packet in channel.consume(
            QUEUE, inactivity_timeout=LINGER_SECONDS
        ):
            if delivery is not None and packet is not None:
                batch.append(packet)
                assert delivery.delivery_tag is not None
                last_tag = delivery.delivery_tag
                if len(batch) < PACKETS_PER_INSERT:
                    continue
            if batch:
                cursor.execute(INSERT + b",".join(batch).decode())
                channel.basic_ack(last_tag, multiple=True)
                countdown.subtract(len(batch))
                batch.clear()
            if countdown.remaining == 0:
                return
