-- Each device's distance by the default rules of docs/reports.md, worked out without Trackyard's
-- code so that the two can be compared.
--
--   SET VARIABLE csv = 'fleet.csv.gz';    -- columns: device, time, lat, lon, optionally speed_kmh
--
-- The input has no accuracy or ignition, so coarse positions, slow work, rule 4 and the ignition's
-- part in rule 2 are left out. So is the corner allowance, which is off by default.
--
-- Each table of fixes numbers them n in device and time order; leg n runs from fix n to fix n + 1.

SET TimeZone = 'UTC';

CREATE OR REPLACE TEMP MACRO radius_m() AS 200;
CREATE OR REPLACE TEMP MACRO stop_ms() AS 180000;
CREATE OR REPLACE TEMP MACRO long_wait_ms() AS 4 * stop_ms();

CREATE OR REPLACE TEMP MACRO metres(a, b) AS
    2 * 6371008.8 * asin(least(1, sqrt(
        sin(radians(b.lat - a.lat) / 2) ^ 2
        + cos(radians(a.lat)) * cos(radians(b.lat)) * sin(radians(b.lon - a.lon) / 2) ^ 2
    )));
CREATE OR REPLACE TEMP MACRO pace_kmh(a, b) AS metres(a, b) * 3600 / abs(b.ms - a.ms);
CREATE OR REPLACE TEMP MACRO is_gap(a, b) AS abs(b.ms - a.ms) > 3600000;
CREATE OR REPLACE TEMP MACRO is_jump(a, b) AS NOT is_gap(a, b) AND pace_kmh(a, b) > 300;

-- Whether the line a, b, c turns by more than a right angle.
CREATE OR REPLACE TEMP MACRO turns_back(a, b, c) AS
    (b.lat - a.lat) * (c.lat - b.lat)
    + (b.lon - a.lon) * (c.lon - b.lon) * cos(radians(b.lat)) ^ 2 < 0;

CREATE OR REPLACE TEMP MACRO same_position(a, b) AS a.lat = b.lat AND a.lon = b.lon;
CREATE OR REPLACE TEMP MACRO both_stand(a, b) AS coalesce(a.kmh < 1 AND b.kmh < 1, false);

-- A parked receiver also repeats itself, but not at such speeds.
CREATE OR REPLACE TEMP MACRO repeats(a, b) AS
    coalesce(same_position(a, b) AND a.kmh > 10 AND b.kmh > 10, false);

-- Numbers a table's fixes. A spell is a run of them with no gap, and a stretch one with no jump
-- either; each is named by the number of its first fix.
CREATE OR REPLACE TEMP MACRO numbered(name) AS TABLE
WITH in_order AS (
    SELECT
        device, fix,
        row_number() OVER (ORDER BY device, fix.ms) AS n,
        lag(fix) OVER (PARTITION BY device ORDER BY fix.ms) AS previous
    FROM query_table(name)
)
SELECT
    device, n, fix.ms AS ms, fix,
    max(n) FILTER (previous IS NULL OR is_gap(previous, fix)) OVER so_far AS spell,
    max(n) FILTER (
        previous IS NULL OR is_gap(previous, fix) OR is_jump(previous, fix)
    ) OVER so_far AS stretch
FROM in_order
WINDOW so_far AS (ORDER BY n ROWS UNBOUNDED PRECEDING);

-- The union supplies the speed column to a file that has none.
CREATE OR REPLACE TEMP TABLE source AS
SELECT device, {ms: epoch_ms(time), lat: lat, lon: lon, kmh: round(speed_kmh::DOUBLE, 1)} AS fix
FROM (
    FROM read_csv(
        getvariable('csv'),
        header = true,
        all_varchar = true,
        types = {time: 'TIMESTAMPTZ', lat: 'DOUBLE', lon: 'DOUBLE'}
    )
    UNION ALL BY NAME
    SELECT NULL AS speed_kmh WHERE false
);

-- 1. False positions are dropped

CREATE OR REPLACE TEMP TABLE valid_fixes AS
WITH one_a_second AS (
    FROM source
    WHERE NOT (fix.lat = 0 AND fix.lon = 0)
    QUALIFY row_number() OVER (PARTITION BY device, fix.ms // 1000 ORDER BY fix) = 1
)
FROM numbered(one_a_second);

-- A freeze is a run of fixes at one position, all at speed. Most are of a single fix.
CREATE OR REPLACE TEMP TABLE freezes AS
WITH with_earlier AS (
    SELECT *, lag(fix) OVER track AS previous, lag(fix, 2) OVER track AS before_previous
    FROM valid_fixes
    WINDOW track AS (PARTITION BY spell ORDER BY n)
),
in_freezes AS (
    SELECT *, max(n) FILTER (NOT repeats(previous, fix)) OVER (ORDER BY n) AS first_n
    FROM with_earlier
    WHERE fix.kmh > 10
)
SELECT
    spell, first_n,
    max(n) AS last_n,
    arg_min(fix, n) AS first_fix,
    arg_max(fix, n) AS last_fix,
    sum(fix.kmh * (ms - previous.ms) / 3600) FILTER (n > first_n) > radius_m() AS is_frozen,
    bool_or(n = first_n AND turns_back(before_previous, previous, fix)) AS is_behind
FROM in_freezes
GROUP BY spell, first_n;

CREATE OR REPLACE TEMP TABLE frozen_fixes AS
WITH judged AS (
    SELECT
        this.*,
        repeats(latest.last_fix, this.first_fix)
            AND this.first_fix.ms - latest.last_fix.ms <= stop_ms() AS has_come_back
    FROM freezes this
    ASOF LEFT JOIN (FROM freezes WHERE is_frozen) latest
        ON latest.spell = this.spell AND latest.first_n < this.first_n
)
SELECT unnest(range(if(has_come_back OR is_behind, first_n, first_n + 1), last_n + 1)) AS n
FROM judged
WHERE is_frozen OR has_come_back;

CREATE OR REPLACE TEMP TABLE unfrozen_fixes AS
WITH kept AS (FROM valid_fixes ANTI JOIN frozen_fixes USING (n))
FROM numbered(kept);

CREATE OR REPLACE TEMP TABLE stale_fixes AS
WITH with_neighbours AS (
    SELECT n, spell, fix, lag(fix) OVER track AS previous, lead(fix) OVER track AS next_fix
    FROM unfrozen_fixes
    WINDOW track AS (PARTITION BY spell ORDER BY n)
),
sharp_turns AS (
    FROM with_neighbours
    WHERE fix.kmh > 10
        AND turns_back(previous, fix, next_fix)
        AND pace_kmh(fix, next_fix) > 1.5 * greatest(fix.kmh, next_fix.kmh)
)
SELECT turn.n
FROM sharp_turns turn
SEMI JOIN unfrozen_fixes twin
    ON twin.spell = turn.spell AND same_position(turn.fix, twin.fix)
    AND abs(twin.n - turn.n) BETWEEN 2 AND 256 AND NOT is_gap(turn.fix, twin.fix);

CREATE OR REPLACE TEMP TABLE fresh_fixes AS
WITH kept AS (FROM unfrozen_fixes ANTI JOIN stale_fixes USING (n))
FROM numbered(kept);

-- Each jump twice, once for each side. A suspect run begins at fix first_n, across the jump from
-- the anchor, and leads away from it by steps of 1 or -1.
CREATE OR REPLACE TEMP TABLE jump_sides AS
WITH jumps AS (
    SELECT a.n AS jump, a.spell, a.fix AS origin, b.fix AS target
    FROM fresh_fixes a JOIN fresh_fixes b ON b.n = a.n + 1 AND b.spell = a.spell
    WHERE b.stretch != a.stretch
)
SELECT jump, spell, 1 AS step, origin AS anchor, target AS first_fix, jump + 1 AS first_n FROM jumps
UNION ALL
SELECT jump, spell, -1, target, origin, jump FROM jumps;

-- Every run that is short enough to be wild. With one fix a second, its time bounds its size.
CREATE OR REPLACE TEMP TABLE suspect_runs AS
SELECT
    jump, step, size, anchor,
    least(first_n, last.n) AS low_n,
    greatest(first_n, last.n) AS high_n,
    abs(last.ms - first_fix.ms) AS duration_ms,
    next.fix AS next_fix,
    metres(anchor, first_fix) AS jump_m,
    metres(last.fix, next.fix) AS way_back_m,
    jump_m + sum(way_back_m) OVER (PARTITION BY jump, step ORDER BY size)
        - metres(anchor, next.fix) AS extra_m
FROM (SELECT *, unnest(range(1, stop_ms() // 1000 + 1)) AS size FROM jump_sides) side
JOIN fresh_fixes last ON last.n = first_n + step * (size - 1) AND last.spell = side.spell
LEFT JOIN fresh_fixes next ON next.n = last.n + step AND next.spell = last.spell
WHERE duration_ms < stop_ms() OR (size <= 3 AND NOT is_gap(first_fix, last.fix));

-- The runs that each jump would drop, if it is taken.
CREATE OR REPLACE TEMP TABLE blamed_runs AS
WITH shortest_detours AS (
    FROM suspect_runs
    WHERE NOT is_jump(anchor, next_fix) AND way_back_m >= jump_m / 2 AND extra_m >= jump_m / 2
    QUALIFY row_number() OVER (PARTITION BY jump, step ORDER BY size) = 1
),
likelier_detours AS (
    FROM shortest_detours
    QUALIFY row_number() OVER (PARTITION BY jump ORDER BY size, extra_m DESC, step) = 1
),
beside_gaps AS (
    FROM suspect_runs ANTI JOIN likelier_detours USING (jump)
    WHERE next_fix IS NULL AND duration_ms <= 3 * stop_ms()
)
SELECT jump, low_n, high_n FROM (FROM likelier_detours UNION ALL FROM beside_gaps);

-- A jump is skipped if an earlier one dropped its origin, so each that is taken names the next.
CREATE OR REPLACE TEMP TABLE wild_fixes AS
WITH RECURSIVE jumps AS (
    SELECT spell, jump, greatest(jump, max(high_n)) AS settled_n
    FROM jump_sides JOIN blamed_runs USING (jump)
    GROUP BY spell, jump
),
successors AS MATERIALIZED (
    SELECT this.jump, next.jump AS next_jump
    FROM jumps this ASOF JOIN jumps next ON next.spell = this.spell AND next.jump > this.settled_n
),
taken AS (
    SELECT min(jump) AS jump FROM jumps GROUP BY spell
    UNION ALL
    SELECT next_jump FROM taken JOIN successors USING (jump)
)
SELECT unnest(range(low_n, high_n + 1)) AS n FROM blamed_runs SEMI JOIN taken USING (jump);

CREATE OR REPLACE TEMP TABLE tame_fixes AS
WITH kept AS (FROM fresh_fixes ANTI JOIN wild_fixes USING (n))
FROM numbered(kept);

-- A hold is a run of fixes at one position, at any speed. Its first fix is true.
CREATE OR REPLACE TEMP TABLE held_fixes AS
WITH arrivals AS (
    SELECT n, spell, fix, lag(fix) OVER (PARTITION BY spell ORDER BY n) AS previous
    FROM tame_fixes
    QUALIFY previous IS NULL OR NOT same_position(previous, fix)
),
holds AS (
    SELECT
        n AS first_n, previous, fix AS first_fix,
        lead(previous) OVER track AS last_fix,
        lead(n) OVER track AS next_n,
        lead(fix) OVER track AS next_fix
    FROM arrivals
    WINDOW track AS (PARTITION BY spell ORDER BY n)
)
SELECT unnest(range(first_n + 1, next_n)) AS n
FROM holds
WHERE pace_kmh(previous, first_fix) > 10
    AND is_jump(last_fix, next_fix)
    AND NOT is_gap(first_fix, next_fix) AND NOT is_jump(first_fix, next_fix);

CREATE OR REPLACE TEMP TABLE true_fixes AS
FROM tame_fixes ANTI JOIN held_fixes USING (n);

-- 2. A silence is what its ends show

CREATE OR REPLACE TEMP MACRO speed_or_pace(fix, neighbour) AS
    coalesce(fix.kmh, if(is_gap(fix, neighbour), 0, pace_kmh(fix, neighbour)), 0);

-- One more fix, where the vehicle stood, divides a silence into its stop and its drive.
CREATE OR REPLACE TEMP TABLE hidden_stop_edges AS
WITH silences AS (
    SELECT
        device,
        lag(fix) OVER track AS previous,
        fix AS origin,
        lead(fix) OVER track AS target,
        lead(fix, 2) OVER track AS following
    FROM true_fixes
    WINDOW track AS (PARTITION BY device ORDER BY n)
    QUALIFY NOT is_gap(origin, target) AND metres(origin, target) > radius_m()
),
timed AS (
    SELECT
        device, origin, target,
        speed_or_pace(origin, previous) AS before_kmh,
        speed_or_pace(target, following) AS after_kmh,
        least(greatest(before_kmh, after_kmh, 5), 30) AS drive_kmh,
        1000 * ceil(3.6 * metres(origin, target) / drive_kmh)::BIGINT AS drive_ms
    FROM silences
)
SELECT
    device,
    if(
        before_kmh > 5 AND after_kmh <= 5,
        {ms: origin.ms + drive_ms, lat: target.lat, lon: target.lon, kmh: NULL},
        {ms: target.ms - drive_ms, lat: origin.lat, lon: origin.lon, kmh: NULL}
    ) AS fix
FROM timed
WHERE target.ms - origin.ms >= greatest(3 * drive_ms, drive_ms + stop_ms());

CREATE OR REPLACE TEMP TABLE fixes AS
WITH together AS (SELECT device, fix FROM true_fixes UNION ALL FROM hidden_stop_edges)
FROM numbered(together);

-- Gaps and jumps add no distance, so they are left out.
CREATE OR REPLACE TEMP TABLE legs AS
SELECT a.device, a.n, a.fix AS origin, b.fix AS target, metres(a.fix, b.fix) AS length_m
FROM fixes a JOIN fixes b ON b.n = a.n + 1 AND b.stretch = a.stretch;

-- 3. A vehicle that gets nowhere is parked

CREATE OR REPLACE TEMP TABLE crawl_legs AS
WITH reaches AS (
    SELECT i.n AS i, i.fix AS anchor, unnest(range(i.n + 4, j.n)) AS n
    FROM fixes i ASOF JOIN fixes j ON j.stretch = i.stretch AND j.ms <= i.ms + stop_ms()
),
fewest_legs AS (
    SELECT
        i, min(n) + 1 AS j,
        arg_min(metres(anchor, target), n) AS ahead_m,
        arg_min(pace_kmh(anchor, target), n) AS ahead_kmh
    FROM reaches JOIN legs USING (n)
    WHERE metres(anchor, target) > radius_m() / 8
    GROUP BY i
)
SELECT DISTINCT n
FROM (SELECT *, unnest(range(i, j)) AS n FROM fewest_legs) JOIN legs USING (n)
WINDOW run AS (PARTITION BY i)
QUALIFY ahead_m >= 0.8 * sum(length_m) OVER run
    AND ahead_kmh >= 2
    AND max(length_m) OVER run <= sum(length_m) OVER run / 2
    AND length_m >= avg(length_m) OVER run / 3
    AND NOT both_stand(origin, target);

-- A stay runs from fix i to the first fix j that is `duration_ms` later, all of it near fix i.
CREATE OR REPLACE TEMP MACRO stays(duration_ms) AS TABLE
WITH windows AS (
    SELECT i.n AS i, j.n AS j, i.fix AS anchor
    FROM fixes i ASOF JOIN fixes j ON j.stretch = i.stretch AND j.ms >= i.ms + duration_ms
    -- Implied by the test below, and far cheaper.
    WHERE metres(i.fix, j.fix) <= radius_m()
)
SELECT i, j, bool_or(n IN (FROM crawl_legs)) AS has_crawl
FROM (SELECT *, unnest(range(i, j)) AS n FROM windows) JOIN legs USING (n)
GROUP BY i, j
HAVING max(metres(anchor, target)) <= radius_m();

-- A stop runs from fix s to fix e, and is made of overlapping stays.
CREATE OR REPLACE TEMP TABLE stops AS
WITH long_enough AS (
    FROM stays(stop_ms()) WHERE NOT has_crawl
    UNION ALL
    FROM stays(long_wait_ms()) SEMI JOIN (FROM stays(stop_ms()) WHERE has_crawl) USING (i)
),
still_legs AS (
    SELECT n, n - row_number() OVER (ORDER BY n) AS run
    FROM (SELECT DISTINCT unnest(range(i, j)) AS n FROM long_enough)
)
SELECT min(n) AS s, max(n) + 1 AS e FROM still_legs GROUP BY run;

-- The legs at either end of a stop were still driven, for as long as they close in on the place
-- where the vehicle rests.
CREATE OR REPLACE TEMP TABLE parked_legs AS
WITH arrivals AS (
    SELECT s, edge.ms AS edge_ms, rest.fix AS rest, unnest(range(s, rest.n)) AS n
    FROM stops
    JOIN fixes edge ON edge.n = s
    ASOF JOIN fixes rest ON rest.stretch = edge.stretch AND rest.ms >= edge.ms + stop_ms()
    WHERE s - 1 IN (SELECT n FROM legs)
),
arrived AS (
    SELECT s, min(n) AS first_parked
    FROM arrivals JOIN legs USING (n)
    WHERE NOT (target.ms - edge_ms < stop_ms() / 2 AND metres(target, rest) < metres(origin, rest))
    GROUP BY s
),
departures AS (
    SELECT e, edge.ms AS edge_ms, rest.fix AS rest, unnest(range(rest.n, e)) AS n
    FROM stops
    JOIN fixes edge ON edge.n = e
    ASOF JOIN fixes rest ON rest.stretch = edge.stretch AND rest.ms <= edge.ms - stop_ms()
    WHERE e IN (SELECT n FROM legs)
),
departed AS (
    SELECT e, max(n) AS last_parked
    FROM departures JOIN legs USING (n)
    WHERE NOT (edge_ms - origin.ms < stop_ms() / 2 AND metres(origin, rest) < metres(target, rest))
    GROUP BY e
)
SELECT unnest(range(coalesce(first_parked, s), coalesce(last_parked + 1, e))) AS n
FROM stops LEFT JOIN arrived USING (s) LEFT JOIN departed USING (e);

-- A tracker may stand for less than `stop` before it sleeps, or after it wakes. From each end of a
-- stretch, steps of 1 or -1 lead inwards; with one fix a second, `stop` bounds their number.
CREATE OR REPLACE TEMP TABLE lingering_legs AS
WITH edges AS (
    SELECT stretch, 1 AS step, min(n) AS edge_n, arg_min(fix, n) AS edge
    FROM fixes GROUP BY stretch
    UNION ALL
    SELECT stretch, -1, max(n), arg_max(fix, n)
    FROM fixes GROUP BY stretch
),
close_fixes AS (
    SELECT edge_n, step, n, abs(ms - edge.ms) AS duration_ms
    FROM (SELECT *, edge_n + step * unnest(range(1, stop_ms() // 1000 + 1)) AS n FROM edges)
    JOIN fixes USING (stretch, n)
    WHERE duration_ms <= stop_ms()
    QUALIFY max(metres(edge, fix)) OVER (PARTITION BY edge_n, step ORDER BY duration_ms)
        <= radius_m() / 8
)
SELECT if(step = 1, n - 1, n) AS n
FROM close_fixes
QUALIFY max(duration_ms) OVER (PARTITION BY edge_n, step) >= stop_ms() / 4;

-- The runs of other legs, less the standing ones at their ends.
CREATE OR REPLACE TEMP TABLE driving_legs AS
WITH unparked AS (
    SELECT
        *,
        n - row_number() OVER (ORDER BY n) AS run,
        length_m < 0.5
            OR pace_kmh(origin, target) < if(both_stand(origin, target), 5, 1) AS is_standing
    FROM legs ANTI JOIN parked_legs USING (n) ANTI JOIN lingering_legs USING (n)
)
FROM unparked
WINDOW whole_run AS (PARTITION BY run)
QUALIFY n BETWEEN min(n) FILTER (NOT is_standing) OVER whole_run
              AND max(n) FILTER (NOT is_standing) OVER whole_run;

CREATE OR REPLACE TEMP TABLE trips AS
WITH beginnings AS (
    SELECT run, arg_min(origin, n) AS beginning FROM driving_legs GROUP BY run
)
SELECT device, round(sum(length_m)) AS distance_m
FROM driving_legs JOIN beginnings USING (run)
GROUP BY device, run
HAVING max(metres(beginning, target)) > radius_m();

SELECT device, coalesce(sum(distance_m), 0) AS distance_m
FROM (SELECT DISTINCT device FROM source) LEFT JOIN trips USING (device)
GROUP BY device
ORDER BY device;
