-- Each device's distance, worked out without Trackyard's code so that the two can be compared.
--
--   SET VARIABLE csv = 'fleet.csv.gz';    -- columns: device, time, lat, lon
--
-- Fixes are numbered n in device and time order; leg n runs from fix n to fix n + 1.

SET TimeZone = 'UTC';

CREATE OR REPLACE TEMP MACRO metres(a, b) AS
    2 * 6371008.8 * asin(least(1, sqrt(
        sin(radians(b.lat - a.lat) / 2) ^ 2
        + cos(radians(a.lat)) * cos(radians(b.lat)) * sin(radians(b.lon - a.lon) / 2) ^ 2
    )));
CREATE OR REPLACE TEMP MACRO is_gap(a, b) AS b.ms - a.ms > 3600000;
CREATE OR REPLACE TEMP MACRO is_jump(a, b) AS
    NOT is_gap(a, b) AND metres(a, b) * 3600 / (b.ms - a.ms) > 300;

CREATE OR REPLACE TEMP TABLE source AS
SELECT device, epoch_ms(time) AS ms, lat, lon
FROM read_csv(
    getvariable('csv'),
    header = true,
    types = {device: 'VARCHAR', time: 'TIMESTAMPTZ', lat: 'DOUBLE', lon: 'DOUBLE'}
);

-- A stretch is a run of fixes with no gap or jump, named by the number of its first fix.
CREATE OR REPLACE TEMP TABLE fixes AS
WITH one_a_second AS (
    SELECT device, ms, {ms: ms, lat: lat, lon: lon} AS fix
    FROM source
    WHERE NOT (lat = 0 AND lon = 0)
    QUALIFY row_number() OVER (PARTITION BY device, ms // 1000 ORDER BY ms, lat, lon) = 1
),
with_neighbours AS (
    SELECT *, lag(fix) OVER track AS previous, lead(fix) OVER track AS following
    FROM one_a_second
    WINDOW track AS (PARTITION BY device ORDER BY ms)
),
without_spikes AS (
    SELECT
        device, ms, fix,
        row_number() OVER (ORDER BY device, ms) AS n,
        lag(fix) OVER (PARTITION BY device ORDER BY ms) AS previous_kept
    FROM with_neighbours
    WHERE previous IS NULL OR following IS NULL
       OR NOT (is_jump(previous, fix) AND is_jump(fix, following))
)
SELECT
    device, n, ms, fix,
    max(n) FILTER (
        previous_kept IS NULL OR is_gap(previous_kept, fix) OR is_jump(previous_kept, fix)
    ) OVER (ORDER BY n) AS stretch
FROM without_spikes;

CREATE OR REPLACE TEMP TABLE legs AS
SELECT a.device, a.n, a.fix AS origin, b.fix AS target
FROM fixes a JOIN fixes b ON b.n = a.n + 1 AND b.stretch = a.stretch;

-- A stop runs from fix s to fix e: overlapping windows of three minutes spent within 200 m.
CREATE OR REPLACE TEMP TABLE stops AS
WITH windows AS (
    SELECT i.n AS i, j.n AS j, i.fix AS anchor
    FROM fixes i ASOF JOIN fixes j ON j.stretch = i.stretch AND j.ms >= i.ms + 180000
),
still_windows AS (
    SELECT i, j
    FROM (SELECT *, unnest(range(i, j)) AS n FROM windows) JOIN legs USING (n)
    GROUP BY i, j
    HAVING max(metres(anchor, target)) <= 200
),
still_legs AS (
    SELECT n, n - row_number() OVER (ORDER BY n) AS run
    FROM (SELECT DISTINCT unnest(range(i, j)) AS n FROM still_windows)
)
SELECT min(n) AS s, max(n) + 1 AS e FROM still_legs GROUP BY run;

-- Up to 90 s at either end of a stop were still driven, for as long as they close in on the
-- place where the vehicle rests three minutes into the stop.
CREATE OR REPLACE TEMP TABLE parked_legs AS
WITH arrivals AS (
    SELECT s, edge.ms AS edge_ms, rest.fix AS rest, unnest(range(s, rest.n)) AS n
    FROM stops
    JOIN fixes edge ON edge.n = s
    ASOF JOIN fixes rest ON rest.stretch = edge.stretch AND rest.ms >= edge.ms + 180000
    WHERE s - 1 IN (SELECT n FROM legs)
),
arrived AS (
    SELECT s, min(n) AS first_parked
    FROM arrivals JOIN legs USING (n)
    WHERE NOT (target.ms - edge_ms < 90000 AND metres(target, rest) < metres(origin, rest))
    GROUP BY s
),
departures AS (
    SELECT e, edge.ms AS edge_ms, rest.fix AS rest, unnest(range(rest.n, e)) AS n
    FROM stops
    JOIN fixes edge ON edge.n = e
    ASOF JOIN fixes rest ON rest.stretch = edge.stretch AND rest.ms <= edge.ms - 180000
    WHERE e IN (SELECT n FROM legs)
),
departed AS (
    SELECT e, max(n) AS last_parked
    FROM departures JOIN legs USING (n)
    WHERE NOT (edge_ms - origin.ms < 90000 AND metres(origin, rest) < metres(target, rest))
    GROUP BY e
)
SELECT unnest(range(coalesce(first_parked, s), coalesce(last_parked + 1, e))) AS n
FROM stops LEFT JOIN arrived USING (s) LEFT JOIN departed USING (e);

-- A trip is a run of the other legs that gets at least 200 m from where it began.
WITH moving_legs AS (
    SELECT *, n - row_number() OVER (ORDER BY n) AS run
    FROM legs ANTI JOIN parked_legs USING (n)
),
beginnings AS (
    SELECT run, arg_min(origin, n) AS beginning FROM moving_legs GROUP BY run
),
trips AS (
    SELECT device, sum(metres(origin, target)) AS distance_m
    FROM moving_legs JOIN beginnings USING (run)
    GROUP BY device, run
    HAVING max(metres(beginning, target)) >= 200
)
SELECT device, coalesce(sum(distance_m), 0) AS distance_m
FROM (SELECT DISTINCT device FROM source) LEFT JOIN trips USING (device)
GROUP BY device
ORDER BY device;
