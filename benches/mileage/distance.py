"""Runs distance.sql on the CSV file named on the command line."""

import json
import sys
from pathlib import Path

import duckdb


def metres_by_device(csv: str) -> dict[str, float]:
    script = Path(__file__).with_suffix(".sql").read_text()
    with duckdb.connect() as connection:
        # It would be drawn on standard output, among the JSON.
        connection.execute("SET enable_progress_bar = false")
        connection.execute("SET VARIABLE csv = ?", [csv])
        return dict(connection.execute(script).fetchall())


if __name__ == "__main__":
    print(json.dumps(metres_by_device(sys.argv[1])))
