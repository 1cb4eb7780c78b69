//! Writes a small PMTiles file of vector tiles, apart from the libraries that the product reads it with.

use serde_json::Value;

const EXTENT: f64 = 4096.0;

pub(crate) struct Feature {
    pub layer: &'static str,
    /// Text and whole numbers.
    pub properties: Value,
    /// Latitudes and longitudes: one for a point, and more for a line.
    pub points: Vec<(f64, f64)>,
}

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

fn number_field(field: u64, number: u64) -> Vec<u8> {
    [varint(field << 3), varint(number)].concat()
}

fn bytes_field(field: u64, bytes: &[u8]) -> Vec<u8> {
    [&varint(field << 3 | 2), &varint(bytes.len() as u64), bytes].concat()
}

/// In tiles from the north-west corner of the world.
fn project((lat, lon): (f64, f64), zoom: u8) -> [f64; 2] {
    let y = (1.0 - lat.to_radians().tan().asinh() / std::f64::consts::PI) / 2.0;
    [(lon + 180.0) / 360.0, y].map(|share| share * f64::from(1 << zoom))
}

fn geometry(points: &[(f64, f64)], zoom: u8, corner: [f64; 2]) -> Vec<u8> {
    const MOVE_TO: u64 = 1;
    const LINE_TO: u64 = 2;
    let mut numbers = vec![1 << 3 | MOVE_TO];
    let mut cursor = [0; 2];
    for (index, point) in points.iter().enumerate() {
        if index == 1 {
            numbers.push((points.len() as u64 - 1) << 3 | LINE_TO);
        }
        for (axis, place) in project(*point, zoom).into_iter().enumerate() {
            let next = ((place - corner[axis]) * EXTENT) as i64;
            let step = next - std::mem::replace(&mut cursor[axis], next);
            numbers.push((step << 1 ^ step >> 63) as u64);
        }
    }
    numbers.into_iter().flat_map(varint).collect()
}

fn layer(name: &str, features: &[Feature], zoom: u8, corner: [f64; 2]) -> Vec<u8> {
    let mut fields = vec![
        number_field(15, 2),
        bytes_field(1, name.as_bytes()),
        number_field(5, EXTENT as u64),
    ];
    let mut indexes = 0..;
    for feature in features.iter().filter(|feature| feature.layer == name) {
        let mut tags = Vec::new();
        for ((key, value), index) in feature
            .properties
            .as_object()
            .unwrap()
            .iter()
            .zip(&mut indexes)
        {
            let value = match value.as_str() {
                Some(text) => bytes_field(1, text.as_bytes()),
                None => number_field(4, value.as_u64().unwrap()),
            };
            fields.extend([bytes_field(3, key.as_bytes()), bytes_field(4, &value)]);
            tags.extend(varint(index).repeat(2));
        }
        let kind = feature.points.len().min(2) as u64;
        let parts = [
            bytes_field(2, &tags),
            number_field(3, kind),
            bytes_field(4, &geometry(&feature.points, zoom, corner)),
        ];
        fields.push(bytes_field(2, &parts.concat()));
    }
    bytes_field(3, &fields.concat())
}

/// One tile at each of `zooms`, which rise: the one that holds `centre`, with all of the features.
pub(crate) fn archive(centre: (f64, f64), zooms: &[u8], features: &[Feature]) -> Vec<u8> {
    let mut tiles = Vec::new();
    let mut id_steps = Vec::new();
    let mut last_id = 0;
    for &zoom in zooms {
        let corner = project(centre, zoom).map(f64::floor);
        let coordinate = pmtiles::TileCoord::new(zoom, corner[0] as u32, corner[1] as u32).unwrap();
        let id = pmtiles::TileId::from(coordinate).value();
        id_steps.push(id - std::mem::replace(&mut last_id, id));
        tiles.push(
            ["roads", "places"]
                .map(|name| layer(name, features, zoom, corner))
                .concat(),
        );
    }
    let count = tiles.len();
    let lengths = tiles.iter().map(|tile| tile.len() as u64).collect();
    // The first offset is written plus one, and a zero means "after the last".
    let offsets = (0..count).map(|index| u64::from(index == 0)).collect();
    let columns = [
        vec![count as u64],
        id_steps,
        vec![1; count],
        lengths,
        offsets,
    ];
    let directory: Vec<u8> = columns.concat().into_iter().flat_map(varint).collect();
    let sections = [directory, b"{}".to_vec(), Vec::new(), tiles.concat()];

    let mut header = b"PMTiles\x03".to_vec();
    let mut offset = 127_u64;
    for section in &sections {
        header.extend(offset.to_le_bytes());
        header.extend((section.len() as u64).to_le_bytes());
        offset += section.len() as u64;
    }
    header.extend((count as u64).to_le_bytes().repeat(3));
    // Clustered; the directory and the tiles not compressed; vector tiles.
    header.extend([1, 1, 1, 1, zooms[0], zooms[count - 1]]);
    let (lat, lon) = centre;
    for degrees in [lon - 0.05, lat - 0.05, lon + 0.05, lat + 0.05] {
        header.extend(((degrees * 1e7) as i32).to_le_bytes());
    }
    header.resize(127, 0);
    [header, sections.concat()].concat()
}
