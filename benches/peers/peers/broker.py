"""RabbitMQ in front of MariaDB, timed from the first publish to the last commit."""

import os
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from .consumer import Countdown, consume
from .mariadb_server import WRITERS, running_mariadb
from .measurement import Measurement
from .publisher import Publisher
from .rabbitmq_server import running_rabbitmq
from .storm import FIXES_PER_PACKET, batches, sql_tuples


def load(csv: Path, folder: Path) -> Measurement:
    # Packets travel as SQL already, so that Python's speed at decoding is not measured.
    packets = [sql_tuples(rows).encode() for rows in batches(csv, FIXES_PER_PACKET)]
    countdown = Countdown(len(packets))
    # The servers go before the pool does, so that a failure ends the other clients.
    with (
        ThreadPoolExecutor(WRITERS + 1) as pool,
        running_mariadb(folder) as database,
        running_rabbitmq(folder) as broker,
    ):
        clients = [
            pool.submit(consume, broker.address, database, countdown)
            for _ in range(WRITERS)
        ]
        os.sync()
        start = time.perf_counter()
        clients.append(pool.submit(Publisher(packets).run, broker.address))
        for client in as_completed(clients):
            client.result()
        seconds = time.perf_counter() - start
        version = f"{broker.version}, {database.version()}"
        return Measurement(version, database.count_rows(), seconds)
