//! The fix, the batch that carries it, and what makes one valid.
//!
//! Every value is an integer or a canonical byte string, so two fixes are the same exactly when
//! their bytes are, and their order depends on nothing but their fields.

pub(crate) mod attributes;
mod batch;
mod packing;
mod parcel;
mod point;
mod rules;
pub(crate) mod time;
mod track;
mod varint;

pub(crate) use attributes::{AttributeWriter, Attributes, Key, Value};
pub(crate) use batch::{Batch, Span};
pub(crate) use parcel::{Parcel, Source, Unreadable};
pub(crate) use point::{Degrees, Point, SpeedUnit, Tenths};
pub(crate) use rules::{Fault, Receipt, check_device_id};
pub(crate) use time::{Day, Millis, TimeRange};
pub(crate) use track::{Fix, Track};
