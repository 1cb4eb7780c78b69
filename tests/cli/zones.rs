//! Zones: their files, the places that they name, and who is inside.

use std::io::{Cursor, Write};

use crate::support::Depot;
use crate::*;

fn place(server: &Server, lat: f64, lon: f64) -> String {
    let answer = server.get(&format!("/api/v1/place?lat={lat}&lon={lon}"));
    answer.json()["name"].as_str().unwrap().to_owned()
}

fn collection(features: &[(&str, &str, Value)]) -> String {
    let feature = |(name, kind, coordinates): &(&str, &str, Value)| {
        let geometry = json!({"type": kind, "coordinates": coordinates});
        json!({"type": "Feature", "properties": {"name": name}, "geometry": geometry})
    };
    let features: Vec<_> = features.iter().map(feature).collect();
    json!({"type": "FeatureCollection", "features": features}).to_string()
}

fn ring(west: f64, south: f64, east: f64, north: f64) -> Value {
    json!([
        [west, south],
        [east, south],
        [east, north],
        [west, north],
        [west, south]
    ])
}

fn warnings(depot: &Depot, line: &str) -> String {
    let output = depot.attempt(line);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_zone_names_places_in_the_past_and_in_cached_answers() {
    let depot = Depot::new("");
    let server = depot.serve();
    let mut fixes = drive("van", MARCH_MS, 10);
    fixes.extend((10..20).map(|minute| fix("van", MARCH_MS + minute * 60_000, 41.0, 29.09)));
    server.store(&fixes);
    let stop = || {
        let trips = server.get("/api/v1/devices/van/trips?from=2026-03-01&to=2026-03-01");
        trips.json()["stops"][0]["place"].take()
    };
    assert_eq!(stop(), "41.00000, 29.09000");

    depot.run("zones add District --circle 41,29.05,9000");
    depot.run("zones add =Customer --circle 41.0005,29.09,100");
    assert_eq!(stop(), "=Customer");
    let trip = &depot.json("logbook --date 2026-03-01")["trips"][0];
    assert_eq!([&trip["from"], &trip["to"]], ["District", "=Customer"]);
    assert!(
        depot
            .run("logbook --date 2026-03-01 --format csv")
            .contains(",'=Customer,")
    );

    assert!(
        depot
            .fails("zones add =Customer --circle 41,29,50", 1)
            .contains("--replace")
    );
    depot.run("zones add =Customer --circle 41.0005,29.09,50 --replace");
    assert_eq!(stop(), "District");
    depot.run("zones remove District");
    assert_eq!(stop(), "41.00000, 29.09000");
}

#[test]
fn polygons_keep_their_holes_and_the_antimeridian_through_an_export() {
    let first = Depot::new("");
    let atoll = json!([
        ring(179.0, -17.0, -179.0, -16.0),
        ring(-179.8, -16.6, -179.2, -16.4)
    ]);
    let islands = json!([
        [ring(10.0, 40.0, 11.0, 41.0)],
        [ring(12.0, 40.0, 13.0, 41.0)]
    ]);
    let features = [
        ("Atoll", "Polygon", atoll),
        ("Islands", "MultiPolygon", islands),
    ];
    first.write("drawn.geojson", collection(&features));
    assert_eq!(
        first.json("zones import drawn.geojson --dry-run")["added"],
        2
    );
    assert_eq!(first.json("zones list")["zones"], json!([]));
    first.run("zones import drawn.geojson --group Ferries");
    first.run("zones add Buoy --circle -30,179.9999,100");
    assert_eq!(first.json("zones import drawn.geojson")["updated"], 2);
    assert_eq!(
        list(&first.json("zones list --group Ferries")["zones"]).len(),
        2
    );

    let second = Depot::new("");
    second.write("exported.json", first.run("zones export"));
    second.run("zones import exported.json");
    assert_eq!(second.json("zones list"), first.json("zones list"));
    let server = second.serve();
    for (lat, lon, name) in [
        (-16.5, 179.5, "Atoll"),
        (-16.5, -180.0, "Atoll"),
        (-16.1, -179.5, "Atoll"),
        (-17.0, -179.0, "Atoll"),
        (-16.5, -179.5, "-16.50000, -179.50000"),
        (-16.5, 0.0, "-16.50000, 0.00000"),
        (40.5, 12.5, "Islands"),
        (40.5, 11.5, "40.50000, 11.50000"),
        (-30.0, -179.9999, "Buoy"),
    ] {
        assert_eq!(place(&server, lat, lon), name, "{lat}, {lon}");
    }
}

const KML: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<kml xmlns="http://www.opengis.net/kml/2.2"><Document><name>Map</name><Folder>
<Placemark><name>Smith &amp;
  Sons</name><description><![CDATA[<b>name</b>]]></description><MultiGeometry>
  <Point><coordinates>11.05,43.05</coordinates></Point>
  <Polygon><outerBoundaryIs><LinearRing><coordinates>
    11,43,0 11.3,43,0 11.3,43.3,0
    11, 43.3, 0 11,43,0
  </coordinates></LinearRing></outerBoundaryIs>
  <innerBoundaryIs><LinearRing><coordinates>11.1,43.1 11.2,43.1 11.2,43.2 11.1,43.2</coordinates>
  </LinearRing></innerBoundaryIs></Polygon></MultiGeometry></Placemark>
<Placemark><name>Gate</name><Point><coordinates>12.5,41.9,0</coordinates></Point></Placemark>
<Placemark><name>Road</name><LineString><coordinates>1,1 2,2</coordinates></LineString></Placemark>
</Folder></Document></kml>"#;

#[test]
fn each_kind_of_file_gives_the_same_zones() {
    let mut kmz = zip::ZipWriter::new(Cursor::new(Vec::new()));
    kmz.start_file("doc.kml", zip::write::SimpleFileOptions::default())
        .unwrap();
    kmz.write_all(KML.as_bytes()).unwrap();
    let traccar = "id,name,description,area\n\
        1,Smith & Sons,,\"POLYGON ((43 11, 43 11.3, 43.3 11.3, 43.3 11, 43 11), (43.1 11.1, 43.1 11.2, 43.2 11.2, 43.2 11.1))\"\n\
        2,Gate,,\"CIRCLE (41.9 12.5, 150.000)\"\n\
        3,Road,,\"LINESTRING (1 1, 2 2)\"\n";
    let imported = |content: &[u8]| {
        let depot = Depot::new("");
        depot.write("file", content);
        let said = warnings(&depot, "zones import file --radius 150");
        assert!(
            said.contains("(\"Road\") is neither a polygon nor a point"),
            "{said}"
        );
        depot.json("zones list")["zones"].take()
    };
    let zones = imported(KML.as_bytes());
    assert_eq!(zones[0]["geometry"]["coordinates"], json!([12.5, 41.9]));
    assert_eq!(zones[0]["radius_m"], 150.0);
    assert_eq!(zones[1]["name"], "Smith & Sons");
    assert_eq!(
        zones[1]["geometry"]["coordinates"][0],
        ring(11.0, 43.0, 11.3, 43.3)
    );
    assert_eq!(list(&zones[1]["geometry"]["coordinates"]).len(), 2);
    assert_eq!(imported(kmz.finish().unwrap().get_ref()), zones);
    assert_eq!(imported(traccar.as_bytes()), zones);

    let depot = Depot::new("");
    depot.write(
        "sheet.csv",
        "Sites\n\nName;Latitude;Longitude;Radius (m)\nGate;41,9;12,5;150 m\nShed;41;12;\n",
    );
    assert!(warnings(&depot, "zones import sheet.csv").contains("line 5 (\"Shed\") is a point"));
    assert_eq!(depot.json("zones list")["zones"], json!([zones[0]]));
}

#[test]
fn a_bad_feature_is_named_and_nothing_is_saved() {
    let depot = Depot::new("");
    let square = ring(11.0, 43.0, 12.0, 44.0);
    let refusal = |content: String| {
        depot.write("file", content);
        depot.fails("zones import file", 1)
    };
    let crowded: Vec<_> = (0..5001)
        .map(|step| [f64::from(step) / 1e4, 43.0])
        .collect();
    for (rings, cause) in [
        (
            json!([[[11, 43], [12, 44], [12, 43], [11, 44]]]),
            "outer ring crosses itself",
        ),
        (
            json!([square, ring(13.0, 43.0, 14.0, 44.0)]),
            "hole 1 is not inside",
        ),
        (
            json!([ring(35.6, 139.7, 35.7, 139.8)]),
            "seem to be swapped",
        ),
        (
            json!([ring(681_000.0, 4_849_000.0, 682_000.0, 4_850_000.0)]),
            "another coordinate system",
        ),
        (json!([[[0, 80], [120, 80], [-120, 80]]]), "round a pole"),
        (json!([[[11, 43], [12, 44]]]), "under three corners"),
        (json!([[]]), "no corners"),
        (json!([]), "no corners"),
        (json!([[[11]]]), "not a longitude and a latitude"),
        (json!("far"), "geometry cannot be read"),
        (json!([crowded]), "the limit is 5000"),
    ] {
        let said = refusal(collection(&[
            ("Good", "Polygon", json!([square])),
            ("Bad", "Polygon", rings),
        ]));
        assert!(
            said.contains("feature 2 (\"Bad\")") && said.contains(cause),
            "{cause}: {said}"
        );
    }
    let named = |name| (name, "Polygon", json!([square]));
    let crs = json!({"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32632"}});
    for (content, cause) in [
        (
            collection(&[named("A"), named("A")]),
            "feature 2 (\"A\") has the same name as feature 1",
        ),
        (collection(&[named("")]), "feature 1 has no name"),
        (collection(&[named("A\nB")]), "no control character"),
        (
            json!({"type": "FeatureCollection", "crs": crs}).to_string(),
            "EPSG::32632",
        ),
        (
            "name,lat,lon,radius\nA,43,11,\"1,500\"\n".to_owned(),
            "could be thousands",
        ),
        (
            "name,lat,lon,radius\nA,43,11,0\n".to_owned(),
            "line 2 (\"A\"): its radius is 0 m",
        ),
        ("name,lat,lon\nA,43,11\n".to_owned(), "--radius"),
        (
            "name,wkt\nA,POINT (11 43)\n".to_owned(),
            "needs the columns",
        ),
        ("<gpx/>".to_owned(), "not KML"),
        (KML[..KML.len() - 6].to_owned(), "ends before </kml>"),
        (format!("<kml>{}", "<Folder>".repeat(100)), "nested deeper"),
    ] {
        let said = refusal(content);
        assert!(said.contains(cause), "{cause}: {said}");
    }
    assert_eq!(depot.json("zones list")["zones"], json!([]));
}

#[test]
fn a_zone_that_mirrors_the_fleet_is_queried() {
    let depot = Depot::new("");
    depot.serve().store(&[fix("van", MARCH_MS, 43.77, 11.25)]);
    assert!(warnings(&depot, "zones add Yard --circle 11.25,43.77,100").contains("swapped"));
    assert_eq!(
        warnings(&depot, "zones add Home --circle 43.77,11.25,100"),
        ""
    );
    assert_eq!(
        warnings(&depot, "zones add Abroad --circle 52.5,13.4,100"),
        ""
    );
}

#[test]
fn positions_say_who_is_inside_and_who_is_nearest() {
    let depot = Depot::new("");
    let server = depot.serve();
    let spread = [3, 7, 1, 6, 2, 5, 4].into_iter().zip('a'..);
    let fixes: Vec<_> = spread
        .map(|(steps, id)| {
            fix(
                &id.to_string(),
                MARCH_MS,
                f64::from(steps) / -100.0,
                179.999,
            )
        })
        .collect();
    server.store(&fixes);
    depot.run("devices set b --group Far");
    depot.run("zones add Quay --circle -0.02,179.999,1200");
    let ids = |options: &str| -> String {
        let positions = depot.json(&format!("positions {options}"));
        let each = list(&positions["positions"]).iter();
        each.map(|position| position["device"].as_str().unwrap())
            .collect()
    };
    assert_eq!(ids("--zone Quay"), "ace");
    assert_eq!(ids("--near 0,-179.999"), "ceagf");
    assert_eq!(ids("--near -1,180 --limit 2"), "bd");
    assert_eq!(ids("--near -1,180 --zone Quay"), "aec");
    assert_eq!(ids("--near 0,180 --group Far"), "b");
    // A hundredth of a degree of a great circle.
    let nearest = server
        .get("/api/v1/positions?near=0,179.999&limit=1")
        .json();
    assert_eq!(nearest["positions"][0]["distance_m"], 1112);

    assert!(
        depot
            .fails("positions --zone Pier", 1)
            .contains("no zone \"Pier\"")
    );
    assert!(
        depot
            .fails("positions --near 139.7,35.6", 2)
            .contains("swapped")
    );
    assert!(
        depot
            .fails("positions --near 0,0 --limit 1001", 2)
            .contains("1 to 1000")
    );
    assert_eq!(server.get("/api/v1/positions?near=NaN,0").status, 400);
    assert_eq!(server.get("/api/v1/positions?limit=many").status, 200);
}
