"""DuckDB turning a month's CSV into Parquet, and adding up the legs in the route store's files."""

import time
from pathlib import Path

import duckdb

from .measurement import Measurement

# The haversine of each leg, with none of the rules for trips.
SUM_OF_LEGS = """
    WITH fixes AS (
        SELECT device, time, radians(lat::DOUBLE) AS lat, radians(lon::DOUBLE) AS lon
        FROM read_parquet($files)
    ), legs AS (
        SELECT device, lat, lon, lag(lat) OVER track AS last_lat, lag(lon) OVER track AS last_lon
        FROM fixes
        WINDOW track AS (PARTITION BY device ORDER BY time)
    )
    SELECT count(*), sum(2 * 6371008.8 * asin(sqrt(
        sin((lat - last_lat) / 2) ^ 2 + cos(lat) * cos(last_lat) * sin((lon - last_lon) / 2) ^ 2
    )))
    FROM legs
    GROUP BY device
"""
CONVERT = "COPY (FROM read_csv($csv)) TO $parquet (FORMAT parquet)"


def count_and_time(query: str, parameters: dict[str, str]) -> Measurement:
    """The query's first column adds up to the rows that it has read."""
    with duckdb.connect() as connection:
        # DuckDB imports libraries on its first parameters.
        connection.execute("SELECT $text", {"text": ""}).fetchall()
        began = time.perf_counter()
        rows = connection.execute(query, parameters).fetchall()
        seconds = time.perf_counter() - began
    count = sum(row[0] for row in rows)
    return Measurement(f"DuckDB {duckdb.__version__}", count, seconds)


def sum_legs(routes: Path) -> Measurement:
    return count_and_time(SUM_OF_LEGS, {"files": str(routes / "date=*" / "*.parquet")})


def convert(csv: Path, parquet: Path) -> Measurement:
    return count_and_time(CONVERT, {"csv": str(csv), "parquet": str(parquet)})
