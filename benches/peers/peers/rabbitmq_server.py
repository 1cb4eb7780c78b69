"""A private RabbitMQ on loopback, with an empty durable queue."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pika

from .process import LOOPBACK, free_ports, knock, server

QUEUE = "packets"
# The one in /usr/sbin switches to the system's own RabbitMQ user and folders.
SERVER_SCRIPT = "/usr/lib/rabbitmq/bin/rabbitmq-server"
ERLANG_FLAGS = [
    "-kernel inet_dist_use_interface {127,0,0,1}",
    # Schedulers that spin while idle would take cores from the database.
    "+sbwt none +sbwtdcpu none +sbwtdio none",
]


@dataclass(frozen=True)
class RabbitMq:
    address: pika.ConnectionParameters
    version: str


def declare_queue(address: pika.ConnectionParameters) -> RabbitMq:
    with pika.BlockingConnection(address) as connection:
        connection.channel().queue_declare(QUEUE, durable=True)
        properties = connection._impl.server_properties
        assert properties is not None
        return RabbitMq(address, f"RabbitMQ {properties['version']}")


@contextmanager
def running_rabbitmq(folder: Path) -> Iterator[RabbitMq]:
    amqp_port, node_port, epmd_port = free_ports(3)
    home = folder / "rabbitmq"
    home.mkdir()
    environment = {
        "PATH": os.environ["PATH"],
        "LANG": "C.UTF-8",
        "HOME": str(home),
        "ERL_EPMD_ADDRESS": LOOPBACK,
        "ERL_EPMD_PORT": str(epmd_port),
        "RABBITMQ_NODENAME": "storm@localhost",
        "RABBITMQ_NODE_IP_ADDRESS": LOOPBACK,
        "RABBITMQ_NODE_PORT": str(amqp_port),
        "RABBITMQ_DIST_PORT": str(node_port),
        "RABBITMQ_CONF_ENV_FILE": str(home / "rabbitmq-env.conf"),
        "RABBITMQ_CONFIG_FILE": str(home / "rabbitmq.conf"),
        "RABBITMQ_ADVANCED_CONFIG_FILE": str(home / "advanced.config"),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(home / "enabled_plugins"),
        "RABBITMQ_MNESIA_BASE": str(home / "data"),
        "RABBITMQ_LOG_BASE": str(home),
        "RABBITMQ_LOGS": "-",
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": " ".join(ERLANG_FLAGS),
        # Makes the script exec Erlang, so that the process we stop is the broker.
        "RUNNING_UNDER_SYSTEMD": "true",
    }
    # Left to itself, Erlang starts an epmd that outlives it.
    with (
        server(["epmd"], home / "epmd.log", lambda: knock(epmd_port), environment),
        server([SERVER_SCRIPT], home / "log", lambda: knock(amqp_port), environment),
    ):
        yield declare_queue(pika.ConnectionParameters(LOOPBACK, amqp_port, heartbeat=0))
