"""DuckDB finding the fixes in a box round a circle, straight from the route store's Parquet files."""

import math
import time
from datetime import datetime
from pathlib import Path

import duckdb

from .measurement import Measurement

METRES_PER_DEGREE = 111_195

# With the bounds in the columns' own type, so that DuckDB can use the files' statistics.
QUERY = """
    SELECT device, time
    FROM read_parquet($files, hive_partitioning = true, hive_types = {date: DATE})
    WHERE date BETWEEN $first_day AND $last_day
      AND time >= $start::TIMESTAMPTZ AND time < $end::TIMESTAMPTZ
      AND lat BETWEEN $south::DECIMAL(10, 7) AND $north::DECIMAL(9, 7)
      AND lon BETWEEN $west::DECIMAL(10, 7) AND $east::DECIMAL(10, 7)
"""


def search(routes: Path, circle: str, start: str, end: str) -> Measurement:
    lat, lon, radius_m = map(float, circle.split(","))
    up = radius_m / METRES_PER_DEGREE
    across = up / math.cos(math.radians(lat))
    parameters = {
        "files": str(routes / "date=*" / "*.parquet"),
        "first_day": datetime.fromisoformat(start).date(),
        "last_day": datetime.fromisoformat(end).date(),
        "start": start,
        "end": end,
        "south": lat - up,
        "north": lat + up,
        "west": lon - across,
        "east": lon + across,
    }
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        # DuckDB imports libraries on its first parameters and its first Arrow result.
        connection.sql(
            "SELECT $day", params={"day": parameters["first_day"]}
        ).to_arrow_table()
        began = time.perf_counter()
        fixes = connection.sql(QUERY, params=parameters).to_arrow_table()
        seconds = time.perf_counter() - began
    return Measurement(f"DuckDB {duckdb.__version__}", fixes.num_rows, seconds)
