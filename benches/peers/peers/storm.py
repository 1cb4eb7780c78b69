"""The storm as a CSV file: no header, integer columns, rows in order of arrival."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

FIXES_PER_PACKET = 25

# The narrowest types that fit, spelled so that both MariaDB and ClickHouse read them.
COLUMNS = """
    device BIGINT UNSIGNED NOT NULL,
    time_ms BIGINT NOT NULL,
    lat_e7 INT NOT NULL,
    lon_e7 INT NOT NULL,
    altitude_m SMALLINT NOT NULL,
    heading SMALLINT UNSIGNED NOT NULL,
    satellites TINYINT UNSIGNED NOT NULL,
    speed_kmh SMALLINT UNSIGNED NOT NULL,
    ignition TINYINT UNSIGNED NOT NULL,
    gsm_signal TINYINT UNSIGNED NOT NULL,
    supply_mv SMALLINT UNSIGNED NOT NULL,
    battery_mv SMALLINT UNSIGNED NOT NULL,
    odometer_m INT UNSIGNED NOT NULL
"""


def count_rows(csv: Path) -> int:
    with csv.open("rb") as lines:
        return sum(1 for _ in lines)


def batches(csv: Path, rows: int) -> Iterator[list[str]]:
    with csv.open() as lines:
        while batch := list(islice(lines, rows)):
            yield batch


def sql_tuples(lines: list[str]) -> str:
    return ",".join(f"({line.rstrip()})" for line in lines)
