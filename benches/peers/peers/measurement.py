"""What every peer reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measurement:
    version: str
    rows: int  # as counted by the peer
    seconds: float
