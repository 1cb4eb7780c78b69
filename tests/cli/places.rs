//! Names of places, from the street map.

use crate::support::Depot;
use crate::support::tiles::{Feature, archive};
use crate::*;

fn name(server: &Server, lat: f64, lon: f64) -> Value {
    server
        .get(&format!("/api/v1/place?lat={lat}&lon={lon}"))
        .json()["name"]
        .take()
}

/// In the current Protomaps schema.
fn small_map() -> Vec<u8> {
    let road = |properties, lat| Feature {
        layer: "roads",
        properties,
        points: vec![(lat, 29.01), (lat, 29.02)],
    };
    let place = |properties, lat| Feature {
        layer: "places",
        properties,
        points: vec![(lat, 29.015)],
    };
    let features = [
        road(
            json!({"name": "Mill Lane", "kind": "minor_road", "kind_detail": "residential"}),
            41.0005,
        ),
        road(
            json!({"name": "Coast Line", "kind": "rail", "kind_detail": "rail"}),
            41.0,
        ),
        road(
            json!({"name": "Towpath", "kind": "path", "kind_detail": "footway"}),
            41.0001,
        ),
        road(
            json!({"name": "Market Row", "kind": "path", "kind_detail": "pedestrian"}),
            41.004,
        ),
        road(
            json!({"ref": "D100", "kind": "highway", "kind_detail": "motorway"}),
            41.008,
        ),
        place(
            json!({"name": "Home Farm", "kind": "locality", "kind_detail": "farm", "population": 5}),
            41.0,
        ),
        place(
            json!({"name": "Exampleton", "kind": "locality", "kind_detail": "town", "population": 40_000}),
            41.02,
        ),
        place(
            json!({"name": "Littleby", "kind": "locality", "kind_detail": "village", "population": 300}),
            40.99,
        ),
    ];
    archive((41.0, 29.015), &[10, 14, 15], &features)
}

#[test]
fn a_place_is_named_by_its_road_and_town_or_else_by_its_coordinates() {
    let depot = Depot::new("map.tiles = 'map.pmtiles'");
    depot.write("map.pmtiles", small_map());
    let server = depot.serve();
    for (lat, expected) in [
        (41.0, "Mill Lane, Exampleton"),
        (41.004, "Market Row, Exampleton"),
        (41.008, "D100, Exampleton"),
        (41.018, "Exampleton"),
        (40.991, "Littleby"),
        (41.09, "41.09000, 29.01500"),
        (-90.0, "-90.00000, 29.01500"),
    ] {
        assert_eq!(name(&server, lat, 29.015), expected);
    }
    for query in ["lat=91&lon=0", "lat=NaN&lon=0", "lat=1"] {
        assert_eq!(server.get(&format!("/api/v1/place?{query}")).status, 400);
    }

    let mut fixes = drive("van", MARCH_MS, 2);
    fixes.push(fix("van", MARCH_MS + HOUR_MS, 41.0, 29.01));
    server.store(&fixes);
    server.stop();
    let names = || {
        let trip = depot.json("logbook --date 2026-03-01")["trips"][0].take();
        let stop = depot.json("trips van --from 2026-03-01")["stops"][0].take();
        assert_eq!(trip["to"], stop["place"]);
        trip["to"].clone()
    };
    assert_eq!(names(), "Mill Lane, Exampleton");
    let mut damaged = small_map();
    damaged[200..].fill(0xff);
    for content in [damaged, b"no map".to_vec()] {
        depot.write("map.pmtiles", content);
        assert_eq!(names(), "41.00000, 29.01000");
    }
}

#[test]
#[ignore = "reads ../shared"]
fn places_in_florence_have_their_names() {
    let depot = Depot::new(&format!(
        "map.tiles = '{}'",
        shared("data/tiles/firenze-vector.pmtiles")
    ));
    let server = depot.serve();
    for (lat, lon, expected) in [
        (43.7724, 11.2545, "Via Roma, Firenze"),
        (43.7680, 11.2532, "Ponte Vecchio, Firenze"),
        (43.7700, 11.2100, "Via Pisana, Firenze"),
        (43.7525, 11.3180, "Via Roma, Bagno a Ripoli"),
        (43.8000, 11.3150, "Firenze"),
        (43.9500, 11.5000, "43.95000, 11.50000"),
    ] {
        assert_eq!(name(&server, lat, lon), expected);
    }
}
