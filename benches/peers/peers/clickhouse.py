"""ClickHouse in this process, loading ready-made blocks from local files."""

import os
import time
from pathlib import Path
from typing import Literal

from chdb.session import Session  # type: ignore[import-not-found, unused-ignore]

from .measurement import Measurement
from .storm import COLUMNS, batches

ROWS_PER_BLOCK = 100_000
CREATE_TABLE = f"""
    CREATE TABLE fixes ({COLUMNS}) ENGINE = MergeTree ORDER BY (device, time_ms)
    SETTINGS fsync_after_insert = 1, fsync_part_directory = 1
"""

# Native is ClickHouse's own columnar format: whoever wrote it has done the decoding.
BlockFormat = Literal["CSV", "Native"]


def scalar(session: Session, query: str) -> str:
    return str(session.query(query, "TabSeparated").data()).strip()


def insert_from(table: str, block: Path, block_format: BlockFormat) -> str:
    quoted = str(block).replace("\\", "\\\\").replace("'", "\\'")
    return f"INSERT INTO {table} FROM INFILE '{quoted}' FORMAT {block_format}"


def convert_to_native(session: Session, block: Path) -> None:
    session.query("CREATE TABLE staging AS fixes ENGINE = Memory")
    session.query(insert_from("staging", block, "CSV"))
    block.write_bytes(session.query("SELECT * FROM staging", "Native").bytes())
    session.query("DROP TABLE staging")


def load(csv: Path, folder: Path, block_format: BlockFormat) -> Measurement:
    with Session(str(folder / "clickhouse")) as session:
        # The blocks are large already; gathering them further would only add a wait.
        session.query("SET async_insert = 0")
        session.query(CREATE_TABLE)
        inserts = []
        for number, rows in enumerate(batches(csv, ROWS_PER_BLOCK)):
            block = folder / f"block-{number}"
            block.write_text("".join(rows))
            if block_format == "Native":
                convert_to_native(session, block)
            inserts.append(insert_from("fixes", block, block_format))

        os.sync()
        start = time.perf_counter()
        for insert in inserts:
            session.query(insert)
        seconds = time.perf_counter() - start

        version = "ClickHouse " + scalar(session, "SELECT version()")
        stored = int(scalar(session, "SELECT count() FROM fixes"))
        return Measurement(version, stored, seconds)
