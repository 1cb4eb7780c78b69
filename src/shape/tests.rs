use super::*;

fn is_in(bounds: &Bounds, location: Location) -> bool {
    let lats = bounds.south_west.lat..=bounds.north_east.lat;
    let lons = bounds.south_west.lon..=bounds.north_east.lon;
    let mut spellings = location.spellings().into_iter();
    spellings.any(|each| lats.contains(&each.lat) && lons.contains(&each.lon))
}

/// Around 0, 0, with all its corners from `least` to twice that away.
fn star(random: &mut fastrand::Rng, least: f64) -> Vec<Location> {
    let corner = |step: u8| {
        let (sin, cos) = (f64::from(step) * PI / 6.0).sin_cos();
        let reach = least * (1.0 + random.f64());
        Location {
            lat: reach * sin,
            lon: reach * cos,
        }
    };
    (0..12).map(corner).collect()
}

#[test]
fn a_polygon_holds_the_same_ground_at_any_longitude() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rings = vec![star(&mut random, 3.0), star(&mut random, 1.0)];
        for ring in &mut rings {
            ring.rotate_left(random.usize(..12));
        }
        let by = 170.0 + 20.0 * random.f64();
        let moved = |location: &Location| Location {
            lon: wrapped(location.lon + by),
            ..*location
        };
        let on_the_plane = polygon_of(rings.clone());
        let rings = rings.iter().map(|ring| ring.iter().map(moved).collect());
        let shape = Outline::Polygons(vec![rings.collect()]).check().unwrap();
        assert_eq!(Outline::from(shape.clone()).check().as_ref(), Ok(&shape));

        for _ in 0..100 {
            let location = Location::from([(); 2].map(|()| 14.0 * random.f64() - 7.0));
            let is_inside = on_the_plane.intersects(&location.on_the_plane());
            assert_eq!(shape.contains(moved(&location)), is_inside, "seed {seed}");
            assert!(!is_inside || is_in(&shape.bounds()[0], moved(&location)));
        }
    }
}

#[test]
fn a_circles_box_holds_its_border_at_the_poles_and_the_antimeridian() {
    use geo::Destination;

    for (lat, lon) in [
        (0.0, 180.0),
        (70.0, -179.9),
        (89.0, 0.0),
        (-90.0, 0.0),
        (85.4, 10.0),
    ] {
        let centre = Location { lat, lon };
        let radius_m = 500_000.0;
        let shape = Outline::Circle { centre, radius_m }.check().unwrap();
        for bearing in 0..360 {
            let at = |metres| {
                let point = Haversine.destination(centre.on_the_plane(), bearing.into(), metres);
                location_of(&point.0)
            };
            assert!(shape.contains(at(radius_m - 0.1)) && !shape.contains(at(radius_m + 0.1)));
            assert!(
                is_in(&shape.bounds()[0], at(radius_m)),
                "{centre:?} {bearing}"
            );
        }
    }
}

#[test]
fn a_long_step_meets_a_circle_where_it_would_a_polygon() {
    let [from, centre, to] = [10.0, 11.0, 12.0].map(|lon| Location { lat: 60.0, lon });
    let circle = Outline::Circle {
        centre,
        radius_m: 50.0,
    };
    let parts = circle.check().unwrap().parts_inside(from, to);
    let ends = parts.iter().flat_map(|part| [part.start, part.end]);
    let metres = ends.map(|share| centre.distance_m(from.part_way_to(to, share)).round());
    assert_eq!(Vec::from_iter(metres), [50.0, 50.0]);
}
