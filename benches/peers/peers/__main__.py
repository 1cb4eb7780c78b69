"""Runs the peer named on the command line, which `run` has already checked."""

import dataclasses
import json
import signal
import sys
import tempfile
from datetime import date
from pathlib import Path

from .measurement import Measurement
from .storm import count_rows

# Peers are imported where they are used, because `run` installs only one's libraries.


def load(peer: str, csv: Path, folder: Path) -> Measurement:
    if peer == "broker":
        from . import broker

        return broker.load(csv, folder)
    if peer == "mariadb":
        from . import mariadb

        return mariadb.load(csv, folder)
    from . import clickhouse

    return clickhouse.load(csv, folder, "CSV" if peer == "clickhouse" else "Native")


def load_storm(peer: str, csv: Path, scratch: Path) -> Measurement:
    rows = count_rows(csv)
    if rows == 0:
        sys.exit(f"{csv} has no rows")
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch.resolve()) as folder:
        measurement = load(peer, csv, Path(folder))
    if measurement.rows != rows:
        sys.exit(f"{peer} holds {measurement.rows} rows, but {csv} has {rows}")
    return measurement


def measure(peer: str, arguments: list[str]) -> Measurement:
    if peer == "duckdb-day":
        from .duckdb_day import fetch

        routes, device, day = arguments
        return fetch(Path(routes), device, date.fromisoformat(day))
    if peer == "duckdb-box":
        from .duckdb_box import search

        routes, circle, start, end = arguments
        return search(Path(routes), circle, start, end)
    if peer == "duckdb-legs":
        from .duckdb_month import sum_legs

        return sum_legs(*map(Path, arguments))
    if peer == "duckdb-convert":
        from .duckdb_month import convert

        return convert(*map(Path, arguments))
    csv, scratch = arguments
    return load_storm(peer, Path(csv), Path(scratch))


def main() -> None:
    # Unwind, so that the servers are stopped and their files removed.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    peer, *arguments = sys.argv[1:]
    print(json.dumps({"peer": peer, **dataclasses.asdict(measure(peer, arguments))}))


if __name__ == "__main__":
    main()
