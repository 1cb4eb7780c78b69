//! The fix, the batch that carries it, and what makes one valid.
//!
//! Every value is an integer or a canonical byte string, so two fixes are the same exactly when
//! their bytes are, and their order depends on nothing but their fields.
//!
//! | Type | Holds | Use it |
//! |---|---|---|
//! | [`Track`] | one device's fixes, unpacked, without its id | to read, sort or judge them |
//! | [`Batch`] | the fixes of any devices, as a track cut into [`Span`]s | between a decoder and ingest |
//! | [`Parcel`] | a batch, and what could not be read beside it | for all that one packet or body brought |
//! | [`Packed`] | bundles, end to end | wherever fixes wait: in a commit, a lane or a head |
//! | [`Bundle`] | up to 128 packed fixes of one device and day, behind a header | to judge or index them without unpacking |

mod attribute_writer;
pub(crate) mod attributes;
mod batch;
mod bits;
mod lane_id;
mod packed;
mod packing;
mod parcel;
mod point;
mod readings;
mod rules;
pub(crate) mod time;
mod track;
pub(crate) mod varint;

pub(crate) use attribute_writer::AttributeWriter;
pub(crate) use attributes::{Attributes, Key, Value, flag_word};
pub(crate) use batch::{Batch, Span};
pub(crate) use lane_id::{LaneId, LaneTails};
pub(crate) use packed::{Bundle, Malformed, Packed};
pub(crate) use parcel::{Parcel, Source, Unreadable};
pub(crate) use point::{Degrees, Point, SpeedUnit, Tenths};
pub(crate) use readings::Readings;
pub(crate) use rules::{Fault, Receipt, check_device_id};
pub(crate) use time::{Day, Millis, TimeRange};
pub(crate) use track::{Fix, Track};
