"""MariaDB alone, fed ready-made multi-row INSERTs."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from pymysql.cursors import Cursor

from .mariadb_server import INSERT, ROWS_PER_INSERT, WRITERS, running_mariadb
from .measurement import Measurement
from .storm import batches, sql_tuples


def execute_all(cursor: Cursor, statements: Sequence[str]) -> None:
    for statement in statements:
        cursor.execute(statement)


def load(csv: Path, folder: Path) -> Measurement:
    inserts = [INSERT + sql_tuples(rows) for rows in batches(csv, ROWS_PER_INSERT)]
    shares = [inserts[writer::WRITERS] for writer in range(WRITERS)]
    # The server goes before the pool does, so that a failure ends the other writers.
    with (
        ThreadPoolExecutor(WRITERS) as pool,
        ExitStack() as connections,
        running_mariadb(folder) as database,
    ):
        cursors = [connections.enter_context(database.cursor()) for _ in shares]
        os.sync()
        start = time.perf_counter()
        list(pool.map(execute_all, cursors, shares))
        seconds = time.perf_counter() - start
        return Measurement(database.version(), database.count_rows(), seconds)
