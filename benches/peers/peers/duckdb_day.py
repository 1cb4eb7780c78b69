"""DuckDB reading one device's day straight from the route store's Parquet files."""

import time
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import duckdb

from .measurement import Measurement

# Files that span many days have no date, so they can hold part of any day.
QUERY = """
    SELECT *
    FROM read_parquet(
        $files, hive_partitioning = true, hive_types = {date: DATE}, union_by_name = true
    )
    WHERE (date = $day OR date IS NULL)
      AND device = $device
      AND time >= $start::TIMESTAMPTZ AND time < $end::TIMESTAMPTZ
    ORDER BY time
"""


def fetch(routes: Path, device: str, day: date) -> Measurement:
    midnight = datetime(day.year, day.month, day.day, tzinfo=UTC)
    parameters = {
        "files": str(routes / "date=*" / "*.parquet"),
        "day": day,
        "device": device,
        "start": midnight.isoformat(),
        "end": (midnight + timedelta(days=1)).isoformat(),
    }
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        # DuckDB imports libraries on its first parameters and its first Arrow result.
        connection.sql("SELECT $day", params={"day": day}).to_arrow_table()
        start = time.perf_counter()
        fixes = connection.sql(QUERY, params=parameters).to_arrow_table()
        seconds = time.perf_counter() - start
    return Measurement(f"DuckDB {duckdb.__version__}", fixes.num_rows, seconds)
