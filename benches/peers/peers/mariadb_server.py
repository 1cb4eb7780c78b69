"""A private MariaDB with an empty table of fixes, which syncs every commit."""

import getpass
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pymysql
from pymysql.cursors import Cursor

from .process import knock, server
from .storm import COLUMNS

ROWS_PER_INSERT = 500
INSERT = "INSERT INTO storm.fixes VALUES "
# Several writers share each sync of the log and keep the cores busy during it.
WRITERS = 4

TUNING = [
    "--innodb-flush-log-at-trx-commit=1",
    "--innodb-flush-method=O_DIRECT",
    # The whole storm fits in both, so no INSERT waits for a page or a checkpoint.
    "--innodb-buffer-pool-size=2G",
    "--innodb-log-file-size=2G",
    "--skip-log-bin",
]


@dataclass(frozen=True)
class MariaDb:
    socket: Path

    @contextmanager
    def cursor(self) -> Iterator[Cursor]:
        """A connection of its own, on which each statement commits."""
        with pymysql.connect(
            unix_socket=str(self.socket),
            user="root",
            autocommit=True,
            ssl_disabled=True,
        ) as connection:
            yield connection.cursor()

    def version(self) -> str:
        return "MariaDB " + self._scalar("SELECT VERSION()").split("-")[0]

    def count_rows(self) -> int:
        return int(self._scalar("SELECT COUNT(*) FROM storm.fixes"))

    def _scalar(self, query: str) -> str:
        with self.cursor() as cursor:
            cursor.execute(query)
            return str(cursor.fetchall()[0][0])


@contextmanager
def running_mariadb(folder: Path) -> Iterator[MariaDb]:
    database = MariaDb(folder / "sock")
    common = [
        "--no-defaults",
        f"--datadir={folder / 'mariadb'}",
        f"--user={getpass.getuser()}",
    ]
    subprocess.run(
        ["mariadb-install-db", *common, "--auth-root-authentication-method=normal"],
        stdout=subprocess.DEVNULL,
        check=True,
    )
    listen = ["--skip-networking", f"--socket={database.socket}"]
    command = ["/usr/sbin/mariadbd", *common, *listen, *TUNING]
    with server(command, folder / "mariadb.log", lambda: knock(database.socket)):
        with database.cursor() as cursor:
            cursor.execute("CREATE DATABASE storm")
            cursor.execute(
                f"CREATE TABLE storm.fixes ({COLUMNS}, PRIMARY KEY (device, time_ms))"
            )
        yield database
