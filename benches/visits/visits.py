"""Works out zone visits from docs/zones.md alone, to check the product against.

It shares no code with the product, and should follow only the manual. It covers fixes
that have a speed and no ignition or accuracy, and zones of a few kilometres that are far
from the poles and the antimeridian.
"""

import csv
import gzip
import json
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from enum import Enum, auto
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import shapely  # type: ignore[import-untyped]

EARTH_RADIUS_M = 6_371_008.8
DEGREE_M = math.radians(EARTH_RADIUS_M)
HOUR_S = 3600
STOP_S = 180
MAX_SPEED_KMH = 300

Json = dict[str, Any]
Ring = list[tuple[float, float]]
# From and to, as fractions of a step's length.
Span = tuple[float, float]


class Place(NamedTuple):
    lon: float
    lat: float


class Fix(NamedTuple):
    time: float
    place: Place
    speed_kmh: float


def read_positions(path: str) -> dict[str, list[Fix]]:
    by_device: dict[str, dict[float, Fix]] = defaultdict(dict)
    opener = gzip.open if path.endswith(".gz") else open
    with opener(path, "rt") as file:
        for row in csv.DictReader(file):
            time = datetime.fromisoformat(row["time"]).timestamp()
            place = Place(float(row["lon"]), float(row["lat"]))
            if place != (0, 0):
                fix = Fix(time, place, float(row["speed_kmh"]))
                by_device[row["device"]].setdefault(time, fix)
    return {device: sorted(by_device[device].values()) for device in sorted(by_device)}


def metres(a: Place, b: Place) -> float:
    north = math.sin(math.radians(b.lat - a.lat) / 2)
    east = math.sin(math.radians(b.lon - a.lon) / 2)
    narrowing = math.cos(math.radians(a.lat)) * math.cos(math.radians(b.lat))
    return 2 * EARTH_RADIUS_M * math.asin(math.sqrt(north**2 + narrowing * east**2))


# Steps


class Kind(Enum):
    SEEN = auto()
    LONG_STOP = auto()
    GAP = auto()


class Step(NamedTuple):
    start: Fix
    end: Fix
    kind: Kind
    sets_off: float
    arrives: float

    def time_at(self, fraction: float) -> float:
        return self.sets_off + fraction * (self.arrives - self.sets_off)

    def place_at(self, fraction: float) -> Place:
        a = self.start.place
        b = self.end.place
        lon = a.lon + fraction * (b.lon - a.lon)
        lat = a.lat + fraction * (b.lat - a.lat)
        return Place(lon, lat)


def gap(start: Fix, end: Fix) -> Step:
    return Step(start, end, Kind.GAP, start.time, end.time)


def join(start: Fix, end: Fix) -> Step:
    length = metres(start.place, end.place)
    seconds = end.time - start.time
    speed_kmh = min(max(start.speed_kmh, end.speed_kmh, 5), 30)
    driving = math.ceil(length / (speed_kmh / 3.6))

    if seconds <= HOUR_S:
        kind = Kind.SEEN
        hides_stop = seconds >= driving + STOP_S and seconds >= 3 * driving
        if not hides_stop:
            return Step(start, end, kind, start.time, end.time)
    elif length <= 2000 or length <= min(5000, 1000 * seconds / HOUR_S):
        kind = Kind.LONG_STOP
    else:
        return gap(start, end)

    if start.speed_kmh > 5 >= end.speed_kmh:
        return Step(start, end, kind, start.time, start.time + driving)
    return Step(start, end, kind, end.time - driving, end.time)


def too_fast(start: Fix, end: Fix) -> bool:
    seconds = max(end.time - start.time, 1)
    return metres(start.place, end.place) / seconds * 3.6 > MAX_SPEED_KMH


def nearer(fix: Fix, to: Fix, than: Fix) -> bool:
    return metres(fix.place, to.place) < metres(fix.place, than.place)


def steps_of(positions: list[Fix]) -> Iterator[Step]:
    good = positions[0]
    doubted: list[Fix] = []
    # Gives a device with a single position a step, in which to be found.
    yield gap(good, good)
    for fix in positions[1:]:
        if doubted and nearer(fix, to=doubted[-1], than=good):
            doubted.append(fix)
            if len(doubted) < 4 or fix.time - doubted[0].time < 60:
                continue
            yield gap(good, fix)
        elif too_fast(good, fix):
            doubted = [fix]
            continue
        else:
            yield join(good, fix)
        good = fix
        doubted = []


# Shapes


class Circle:
    def __init__(self, centre: Place, radius_m: float) -> None:
        self.centre = centre
        self.radius_m = radius_m
        # Generous, since it only picks the steps to look at.
        north = 1.1 * radius_m / DEGREE_M
        east = north / math.cos(math.radians(centre.lat))
        self.box = shapely.box(
            centre.lon - east,
            centre.lat - north,
            centre.lon + east,
            centre.lat + north,
        )

    def holds(self, place: Place) -> bool:
        return metres(self.centre, place) <= self.radius_m

    def distance(self, place: Place) -> float:
        return metres(self.centre, place) - self.radius_m

    def spans(self, step: Step) -> list[Span]:
        """Searches on the sphere, since a buffered point has corners."""
        starts_inside = self.holds(step.start.place)
        ends_inside = self.holds(step.end.place)
        if starts_inside:
            inner = 0.0
        elif ends_inside:
            inner = 1.0
        else:
            inner = self.nearest(step)
            if not self.holds(step.place_at(inner)):
                return []
        first = 0.0 if starts_inside else self.border(step, inner, 0.0)
        last = 1.0 if ends_inside else self.border(step, inner, 1.0)
        return [(first, last)]

    def nearest(self, step: Step) -> float:
        narrowing = math.cos(math.radians(self.centre.lat))
        a = step.start.place
        b = step.end.place
        east = (b.lon - a.lon) * narrowing
        north = b.lat - a.lat
        if east == north == 0:
            return 0.0
        along = (self.centre.lon - a.lon) * narrowing * east
        along += (self.centre.lat - a.lat) * north
        return min(max(along / (east**2 + north**2), 0.0), 1.0)

    def border(self, step: Step, inner: float, outer: float) -> float:
        for _ in range(26):
            middle = (inner + outer) / 2
            if self.holds(step.place_at(middle)):
                inner = middle
            else:
                outer = middle
        return inner


class Area:
    """Stays in degrees, in which the manual says that edges are straight."""

    def __init__(self, geometry: Json) -> None:
        self.shape = shapely.from_geojson(json.dumps(geometry))
        self.box = self.shape.envelope
        self.scale = (DEGREE_M * math.cos(math.radians(self.box.centroid.y)), DEGREE_M)
        self.in_metres = shapely.transform(self.shape, lambda xy: xy * self.scale)
        shapely.prepare(self.shape)

    def holds(self, place: Place) -> bool:
        return bool(shapely.intersects_xy(self.shape, *place))

    def distance(self, place: Place) -> float:
        point = shapely.points(place.lon * self.scale[0], place.lat * self.scale[1])
        return float(self.in_metres.distance(point))

    def spans(self, step: Step) -> list[Span]:
        a = step.start.place
        b = step.end.place
        if a == b:
            return [(0.0, 1.0)] if self.holds(a) else []
        line = shapely.linestrings([a, b])
        if not self.shape.intersects(line):
            return []
        if self.shape.covers(line):
            return [(0.0, 1.0)]
        spans = []
        for piece in shapely.get_parts(self.shape.intersection(line)):
            corners = shapely.get_coordinates(piece).tolist()
            fractions = [math.dist(a, corner) / math.dist(a, b) for corner in corners]
            spans.append((min(fractions), max(fractions)))
        return sorted(spans)


Zone = Circle | Area


def zone_of(feature: Json) -> Zone:
    geometry = feature["geometry"]
    if geometry["type"] == "Point":
        centre = Place(*geometry["coordinates"])
        return Circle(centre, feature["properties"]["radius_m"])
    return Area(geometry)


# Visits


@dataclass
class Visit:
    device: str
    entered_ms: int
    left_ms: int | None
    entered_unknown: bool
    left_unknown: bool


def spans_inside(zone: Zone, step: Step) -> list[Span]:
    if step.kind is Kind.SEEN:
        return zone.spans(step)
    starts_inside = zone.holds(step.start.place)
    ends_inside = zone.holds(step.end.place)
    if not starts_inside and not ends_inside:
        return []
    spans = zone.spans(step)
    if starts_inside and ends_inside:
        return [(0.0, 1.0)]
    return spans[:1] if starts_inside else spans[-1:]


class Watch:
    """Follows one device in and out of one zone."""

    def __init__(self, device: str, zone: Zone) -> None:
        self.device = device
        self.zone = zone
        self.visits: list[Visit] = []
        # It stays open after a crossing outwards, until that exit counts.
        self.open: Visit | None = None

    def inside(self, time: float, unknown: bool) -> None:
        if self.open is None:
            self.open = Visit(self.device, round(time * 1000), None, unknown, False)
            self.visits.append(self.open)
        self.open.left_ms = None
        self.open.left_unknown = False

    def outside(self, time: float, unknown: bool) -> None:
        if self.open is not None and self.open.left_ms is None:
            self.open.left_ms = round(time * 1000)
            self.open.left_unknown = unknown

    def take_gap(self, step: Step) -> None:
        ends_inside = self.zone.holds(step.end.place)
        if not (ends_inside and self.zone.holds(step.start.place)):
            self.outside(step.start.time, unknown=True)
            self.open = None
        if ends_inside:
            self.inside(step.end.time, unknown=True)

    def take_part_outside(self, step: Step, first: float, last: float) -> None:
        if self.open is None or first >= last:
            return
        self.outside(step.time_at(first), step.kind is Kind.LONG_STOP)
        margin_m = 25 if step.end.speed_kmh > 10 else 100
        for fraction in ((first + last) / 2, last):
            place = Place(*(round(degrees, 7) for degrees in step.place_at(fraction)))
            if self.zone.distance(place) > margin_m:
                self.open = None

    def take(self, step: Step) -> None:
        if step.kind is Kind.GAP:
            self.take_gap(step)
            return
        reached = 0.0
        for first, last in spans_inside(self.zone, step):
            self.take_part_outside(step, reached, first)
            self.inside(step.time_at(first), step.kind is Kind.LONG_STOP)
            reached = last
        self.take_part_outside(step, reached, 1.0)

        left_ms = self.open.left_ms if self.open else None
        if left_ms is not None and step.end.time >= left_ms / 1000 + 12 * HOUR_S:
            self.open = None


def visits_of(watch: Watch, steps: list[Step], near: list[int]) -> list[Visit]:
    """Skips the steps far from the zone, unless an exit has yet to count."""
    index = 0
    for first in near:
        if first < index:
            continue
        watch.take(steps[first])
        index = first + 1
        while watch.open is not None and index < len(steps):
            watch.take(steps[index])
            index += 1
    return watch.visits


def visits_by_zone(positions: dict[str, list[Fix]], collection: Json) -> Json:
    zones = {
        feature["properties"]["name"]: zone_of(feature)
        for feature in collection["features"]
    }
    found: Json = {name: [] for name in zones}
    for device, fixes in positions.items():
        steps = list(steps_of(fixes))
        ends = [(step.start.place, step.end.place) for step in steps]
        tree = shapely.STRtree(shapely.linestrings(ends))
        for name, zone in zones.items():
            near = sorted(tree.query(zone.box).tolist())
            visits = visits_of(Watch(device, zone), steps, near)
            found[name].extend(asdict(visit) for visit in visits)
    return found


# Choosing zones

SQUARE: Ring = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
TRIANGLE: Ring = [(-1, -0.7), (1, -0.5), (0.1, 1)]
STRIP: Ring = [(-1, -0.06), (1, -0.06), (1, 0.06), (-1, 0.06)]
HORSESHOE: Ring = [
    (-1, -0.3),
    (1, -0.3),
    (1, 1),
    (0.5, 1),
    (0.5, 0.1),
    (-0.5, 0.1),
    (-0.5, 1),
    (-1, 1),
]
STAR: Ring = [
    (reach * math.cos(i * math.pi / 5), reach * math.sin(i * math.pi / 5))
    for i, reach in enumerate([1, 0.35] * 5)
]


def square(x: float, y: float, half: float) -> Ring:
    return [(x + half * east, y + half * north) for east, north in SQUARE]


# Each is a list of polygons, and a polygon is its outer ring and its holes.
OUTLINES: dict[str, list[list[Ring]]] = {
    "square": [[SQUARE]],
    "triangle": [[TRIANGLE]],
    "strip": [[STRIP]],
    "horseshoe": [[HORSESHOE]],
    "star": [[STAR]],
    "frame": [[SQUARE, square(0, 0, 0.5)]],
    "sieve": [[SQUARE, square(-0.4, -0.3, 0.25), square(0.3, 0.3, 0.2)]],
    "islands": [
        [square(0, 0, 0.25)],
        [square(0.8, 0, 0.4), square(0.8, 0, 0.15)],
        [square(-0.2, -0.8, 0.3)],
    ],
}

# A shape, and its radius or half of its width in metres.
PLAN = [
    ("circle", 150),
    ("frame", 120),
    ("circle", 30),
    ("star", 250),
    ("square", 80),
    ("circle", 1000),
    ("horseshoe", 200),
    ("islands", 400),
    ("circle", 50),
    ("sieve", 500),
    ("triangle", 150),
    ("circle", 100),
    ("strip", 400),
    ("circle", 400),
    ("frame", 600),
    ("horseshoe", 700),
    ("circle", 75),
]


def draw(name: str, centre: Place, shape: str, size_m: int, turn: float) -> Json:
    def corner(x: float, y: float) -> list[float]:
        east = size_m * (x * math.cos(turn) - y * math.sin(turn))
        north = size_m * (x * math.sin(turn) + y * math.cos(turn))
        lon = centre.lon + east / DEGREE_M / math.cos(math.radians(centre.lat))
        lat = centre.lat + north / DEGREE_M
        # The product keeps no more digits than these.
        return [round(lon, 7), round(lat, 7)]

    properties: Json = {"name": name}
    geometry: Json
    if shape == "circle":
        properties["radius_m"] = size_m
        geometry = {"type": "Point", "coordinates": corner(0, 0)}
    else:
        polygons = [
            [[corner(x, y) for x, y in [*ring, ring[0]]] for ring in polygon]
            for polygon in OUTLINES[shape]
        ]
        if len(polygons) == 1:
            geometry = {"type": "Polygon", "coordinates": polygons[0]}
        else:
            geometry = {"type": "MultiPolygon", "coordinates": polygons}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def spread(ranked: list[Place], count: int, apart_m: float) -> list[Place]:
    chosen: list[Place] = []
    for place in ranked:
        if all(metres(place, other) >= apart_m for other in chosen):
            chosen.append(place)
        if len(chosen) == count:
            return chosen
    sys.exit("The fixes cover too little ground to choose zones from.")


def choose_zones(positions: dict[str, list[Fix]]) -> Json:
    # Cells are about 100 m wide, and the first fix in each stands for it.
    cells: dict[tuple[float, float], Place] = {}
    moving: Counter[Place] = Counter()
    parked: Counter[Place] = Counter()
    for fixes in positions.values():
        for fix, following in pairwise(fixes):
            key = (round(fix.place.lon, 3), round(fix.place.lat, 3))
            cell = cells.setdefault(key, fix.place)
            if fix.speed_kmh > 10:
                moving[cell] += 1
            silent = following.time - fix.time > 10 * 60
            if silent and metres(fix.place, following.place) < 500:
                parked[cell] += 1

    busy = [cell for cell, _ in moving.most_common()]
    parking = [cell for cell, _ in parked.most_common()]
    quiet = [cell for cell in busy if moving[cell] <= 5]
    sites = {
        "busy": spread(busy, 17, apart_m=800),
        "parking": spread(parking, 17, apart_m=150),
        "quiet": spread(quiet, 16, apart_m=2000),
    }
    features = []
    for site, centres in sites.items():
        for number, (centre, (shape, size_m)) in enumerate(zip(centres, PLAN), 1):
            name = f"{site} {number:02} {shape} {size_m}"
            features.append(draw(name, centre, shape, size_m, turn=0.7 * number))
    return {"type": "FeatureCollection", "features": features}


def main() -> None:
    match sys.argv[1:]:
        case ["zones", fixes]:
            answer = choose_zones(read_positions(fixes))
        case ["visits", fixes, zones]:
            collection = json.loads(Path(zones).read_text())
            answer = visits_by_zone(read_positions(fixes), collection)
        case _:
            sys.exit("usage: visits.py zones CSV | visits CSV GEOJSON")
    print(json.dumps(answer))


if __name__ == "__main__":
    main()
