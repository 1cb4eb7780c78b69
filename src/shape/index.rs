//! Finds, among many shapes, those that may touch a box.

use rstar::primitives::{GeomWithData, Rectangle};
use rstar::{AABB, RTree};

use super::{Bounds, Shape};

/// A shape's number is its place in the list that the index was made of.
pub(crate) struct ShapeIndex {
    shapes: Vec<Shape>,
    boxes: RTree<GeomWithData<Rectangle<[f64; 2]>, usize>>,
}

/// A box that crosses the antimeridian is two.
fn on_the_map(bounds: Bounds) -> impl Iterator<Item = AABB<[f64; 2]>> {
    let [west, south] = bounds.south_west.into();
    let [east, north] = bounds.north_east.into();
    let wrapped_round = (east >= 180.0).then_some(360.0);
    let turns = [0.0].into_iter().chain(wrapped_round);
    turns.map(move |turn| AABB::from_corners([west - turn, south], [east - turn, north]))
}

impl ShapeIndex {
    pub(crate) fn new(shapes: Vec<Shape>) -> Self {
        let mut boxes = Vec::new();
        for (number, shape) in shapes.iter().enumerate() {
            let parts = shape.bounds().into_iter().flat_map(on_the_map);
            boxes.extend(parts.map(|part| GeomWithData::new(Rectangle::from_aabb(part), number)));
        }
        Self {
            shapes,
            boxes: RTree::bulk_load(boxes),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.shapes.is_empty()
    }

    pub(crate) fn shape(&self, number: usize) -> &Shape {
        &self.shapes[number]
    }

    /// In no order, and perhaps with repeats.
    pub(crate) fn near(&self, bounds: Bounds) -> impl Iterator<Item = usize> {
        on_the_map(bounds)
            .flat_map(|part| self.boxes.locate_in_envelope_intersecting(&part))
            .map(|found| found.data)
    }
}
