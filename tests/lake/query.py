"""Runs the SQL on standard input in one engine, with none of its options set."""

import csv
import sys
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module

Rows = Iterable[Sequence[object]]


def in_duckdb(sql: str) -> Rows:
    rows: Rows = import_module("duckdb").sql(sql).fetchall()
    return rows


def in_clickhouse(sql: str) -> Rows:
    return csv.reader(str(import_module("chdb").query(sql, "CSV")).splitlines())


def in_spark(sql: str) -> Rows:
    builder = import_module("pyspark.sql").SparkSession.builder.master("local[2]")
    # These keep it on loopback, and say nothing about how files are read.
    builder = builder.config("spark.driver.host", "127.0.0.1")
    builder = builder.config("spark.ui.enabled", "false")
    rows: Rows = builder.getOrCreate().sql(sql.strip().removesuffix(";")).collect()
    return rows


ENGINES: dict[str, Callable[[str], Rows]] = {
    "duckdb": in_duckdb,
    "clickhouse": in_clickhouse,
    "spark": in_spark,
}

run_query = ENGINES[sys.argv[1]]
csv.writer(sys.stdout, lineterminator="\n").writerows(run_query(sys.stdin.read()))
