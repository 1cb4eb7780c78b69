/**
 * What the server sends. Times are RFC 3339.
 *
 * @typedef {"moving" | "stopped" | "catching_up" | "offline" | "held"} State
 *
 * @typedef {object} Fix
 * @property {string} device
 * @property {string} time
 * @property {number} lat
 * @property {number} lon
 * @property {number} [speed_kmh]
 * @property {number} [heading]
 * @property {number} [altitude_m]
 * @property {number} [satellites]
 * @property {Record<string, unknown>} [attributes]
 * @property {Record<string, unknown>} [sensors] Read from the attributes, with `driver`.
 *
 * @typedef {Fix & {last_seen: string, state: State}} Position
 * @typedef {{positions: Position[], removed?: string[], loading?: boolean}} PositionChanges
 *
 * @typedef {{revision: string, edits: string}} Revision
 *
 * @typedef {object} Device
 * @property {string} device
 * @property {State} state
 * @property {string} [name]
 * @property {string} [group]
 * @property {string} [model]
 * @property {string} [speed_unit]
 * @property {number} [clock_offset_seconds]
 * @property {string} [last_seen]
 * @property {string} [last_fix]
 * @property {number | null} speed_kmh
 * @property {string} [vehicle] The one that it is in now.
 * @property {string} [vehicle_group] Overrides `group`.
 * @property {boolean} retired
 *
 * @typedef {{cause: string, explanation: string, clock_offset_seconds: number | null}} Problem
 * @typedef {{cause: string, count: number, first: string, last: string, explanation: string}} Fault
 *
 * @typedef {object} Diagnosis
 * @property {string} device
 * @property {State | null} state Null for an id that was turned away.
 * @property {string | null} protocol Null until it is heard after a start, as are the next two.
 * @property {string | null} address
 * @property {string | null} last_message Its kind.
 * @property {Problem[]} problems What is wrong now, the most telling first.
 * @property {Fault[]} faults Since the server started, the latest first.
 *
 * @typedef {{devices: Diagnosis[], count: number}} Diagnoses
 *
 * @typedef {object} FailedConnection All attempts from one host to one listener that failed alike.
 * @property {string} time That of the last, as are the address and the first bytes.
 * @property {string} first_time
 * @property {number} count
 * @property {string} address
 * @property {string} listener
 * @property {number | null} port
 * @property {string | null} device The id that it gave.
 * @property {string} first_bytes
 * @property {string} cause
 * @property {string} advice
 *
 * @typedef {object} VehicleRecord
 * @property {string} name
 * @property {string | null} group
 * @property {Record<string, string>} fields
 * @property {{tracker: string, from: string | null, to: string | null}[]} assignments
 * @property {string | null} retired Its last day.
 * @property {string} version
 *
 * @typedef {{name: string, from: string, unit: string | null, model: string | null}} Sensor
 * @typedef {{sensors: Sensor[], standard: Sensor[]}} Sensors
 *
 * @typedef {{fixes: Fix[], complete: boolean}} Route
 *
 * @typedef {{start: string, end: string, began_earlier: boolean, continues: boolean}} Part
 * @typedef {{start: string, end: string, distance_m: number}} Passage
 *
 * @typedef {object} Trips
 * @property {number} fixes
 * @property {number} distance_m
 * @property {number} trip_count Those begun in the range.
 * @property {number} driving_seconds
 * @property {number} engine_seconds
 * @property {number} idle_seconds
 * @property {number} gap_m
 * @property {number} carried_m
 * @property {(Part & {distance_m: number, max_speed_kmh?: number, driver?: string})[]} trips
 * @property {(Part & {lat: number, lon: number, place: string})[]} stops
 * @property {Passage[]} gaps
 * @property {Passage[]} carried
 * @property {Passage[]} jumps
 * @property {{start: string, end: string}[]} left_out Both ends are included.
 * @property {boolean} complete
 *
 * @typedef {object} ReportRow
 * @property {string} device
 * @property {string} vehicle Without an assignment, the tracker's name or id.
 * @property {boolean} assigned
 * @property {string | null} group
 * @property {number} fixes
 * @property {number} distance_m
 * @property {number} trips
 * @property {number} driving_seconds
 * @property {number} engine_seconds
 * @property {number} idle_seconds
 * @property {number} gap_m
 * @property {number} carried_m
 * @property {boolean} complete
 *
 * @typedef {{as_of: string, time_zone: string, simplified: boolean, devices: ReportRow[]}} Report
 *
 * @typedef {object} LogbookRow
 * @property {string} vehicle
 * @property {boolean} assigned
 * @property {string} device
 * @property {string | null} driver
 * @property {string} start
 * @property {string} end
 * @property {string} from
 * @property {string} to
 * @property {number} distance_m
 * @property {number} driving_seconds
 * @property {number} idle_seconds
 * @property {number | null} odometer_m
 * @property {boolean} began_earlier
 * @property {boolean} continues
 * @property {boolean} complete
 *
 * @typedef {object} ZoneRecord
 * @property {string} name
 * @property {string | null} group
 * @property {number | null} radius_m A circle's, whose geometry is its centre.
 * @property {number} area_m2
 * @property {GeoJSON.Point | GeoJSON.Polygon | GeoJSON.MultiPolygon} geometry
 *
 * @typedef {Position & {name?: string, vehicle?: string, distance_m?: number}} NamedPosition
 *
 * @typedef {object} Visit
 * @property {string} device
 * @property {string} vehicle Without an assignment, the tracker's name or id.
 * @property {string} entered
 * @property {string | null} left Null while it is inside.
 * @property {boolean} entered_unknown
 * @property {boolean} left_unknown
 *
 * @typedef {{visits: Visit[], has_more: boolean, complete: boolean}} Visits
 *
 * @typedef {object} FleetEvent
 * @property {string} id
 * @property {string} kind
 * @property {string | null} rule
 * @property {string} device
 * @property {string} vehicle Without an assignment, the tracker's name or id.
 * @property {string} time
 * @property {boolean} time_unknown
 * @property {string | null} end
 * @property {number | null} lat
 * @property {number | null} lon
 * @property {string | null} position_time Earlier than `time` for a last known place.
 * @property {string | null} place
 * @property {string} summary
 * @property {boolean} late
 * @property {boolean} acknowledged
 *
 * @typedef {{events: FleetEvent[], has_more: boolean, complete: boolean}} Events
 * @typedef {{events: FleetEvent[], count: number}} Unacknowledged
 * @typedef {{name: string, on: string}} Rule
 *
 * @typedef {object} Channel
 * @property {number} waiting
 * @property {number} dropped
 * @property {string | null} last_delivered
 * @property {string | null} error
 * @property {boolean} failing
 *
 * @typedef {object} Destination
 * @property {"office" | "s3" | "folder"} kind
 * @property {number} behind_seconds
 * @property {boolean} overdue
 * @property {string | null} error
 * @property {string | null} last_delivered
 * @property {number} sent_bytes
 * @property {string | null} unsent_expiring
 *
 * @typedef {object} ForwardingDepot
 * @property {string} last_contact
 * @property {boolean} in_contact
 * @property {string | null} current_as_of
 * @property {boolean} behind
 * @property {number} contested
 * @property {string[]} contested_devices The first few.
 *
 * @typedef {object} Lane
 * @property {number} depth
 * @property {number} bytes
 * @property {number} limit_bytes
 * @property {number} age_seconds
 * @property {number} in_per_second
 * @property {number} out_per_second
 * @property {boolean} paused
 * @property {string | null} refusing
 *
 * @typedef {object} Cache
 * @property {number} hits
 * @property {number} loads
 * @property {number} coalesced
 * @property {number} early_refreshes
 * @property {number} stale_served
 * @property {"closed" | "open" | "half_open"} breaker
 *
 * @typedef {Pick<Lane, "paused" | "refusing" | "age_seconds"> & {depth?: number}} LaneState
 *
 * @typedef {object} Status What everyone is told, also someone who is held to groups.
 * @property {string} now
 * @property {string} version
 * @property {"kilometres" | "miles"} units
 * @property {string} time_zone
 * @property {{live: LaneState, backfill: LaneState}} lanes
 * @property {{devices_catching_up: number, complete_in_seconds?: number | null}} history
 * @property {{total: number, online: number, held: number}} devices
 * @property {DepotStatus["alarms"]} [alarms]
 *
 * @typedef {object} DepotStatus
 * @property {Record<string, string>} listen Each listener's address.
 * @property {string[]} tls The listeners that speak HTTPS.
 * @property {string} now
 * @property {string} version
 * @property {"kilometres" | "miles"} units
 * @property {string} time_zone
 * @property {{live: Lane, backfill: Lane}} lanes
 * @property {{devices_catching_up: number, complete_in_seconds: number | null}} history
 * @property {{total: number, online: number, held: number}} devices
 * @property {{count: number}} dead_letters
 * @property {{fixes: number, bytes: number, segments: number, free_bytes: number | null,
 *   days_until_full: number | null}} store
 * @property {Cache} cache
 * @property {{fixes_waiting: number, devices_waiting: number}} events
 * @property {Record<string, Channel>} notify By name.
 * @property {Record<string, Destination>} forward By name.
 * @property {Record<string, ForwardingDepot>} depots By name.
 * @property {{name: string, since: string, message: string, advice: string}[]} alarms
 * @property {{name: string, since: string, until: string, message: string}[]} cleared_alarms
 *
 * @typedef {object} Sample
 * @property {string} time
 * @property {number} live_age_seconds
 * @property {number} live_in_per_second
 * @property {number} live_out_per_second
 * @property {number} backfill_in_per_second
 * @property {number} backfill_out_per_second
 * @property {number} backfill_depth
 *
 * @typedef {{step_seconds: number, samples: Sample[]}} StatusHistory
 *
 * @typedef {object} DeadLetterGroup
 * @property {string} key
 * @property {number} count
 * @property {number} this_week
 * @property {number} week_before
 * @property {string} last_seen
 * @property {string} last_message
 *
 * @typedef {[west: number, south: number, east: number, north: number]} Box
 *
 * @typedef {object} BaseMap
 * @property {"none" | "raster" | "vector"} kind
 * @property {string} [tiles]
 * @property {number} [min_zoom]
 * @property {number} [max_zoom]
 * @property {Box} [bounds]
 * @property {string} [attribution]
 * @property {string[]} [layers]
 */
export {};
