//! The attributes that reports go by, under our names, Teltonika's and Traccar's.

use std::borrow::Cow;

use super::{Attributes, Key, Value, flag_word};

const IBUTTON: Key<'_> = Key::io(78);
const RFID_CARD: Key<'_> = Key::io(207);
/// A longer text is no driver's key.
const MAX_DRIVER_KEY_BYTES: usize = 128;

#[derive(Default)]
pub(crate) struct Readings<'a> {
    pub ignition: Option<bool>,
    pub accuracy_m: Option<f64>,
    pub odometer_m: Option<f64>,
    pub driver_key: Option<Cow<'a, str>>,
}

impl<'a> Readings<'a> {
    /// Whether [`Self::of`] looks at an attribute.
    pub(crate) fn depend_on(key: Key<'_>) -> bool {
        matches!(
            key,
            Key::IGNITION
                | Key::ACCURACY_M
                | Key::ODOMETER_M
                | Key::DRIVER
                | Key::IO_MAKER
                | IBUTTON
                | RFID_CARD
                | Key::Text("accuracy" | "odometer" | "driverUniqueId")
        )
    }

    /// Our own names sort first, and so win.
    #[inline(always)]
    pub(crate) fn of(attributes: Attributes<'a>) -> Self {
        let mut readings = Self::default();
        for (key, value) in attributes {
            match key {
                Key::IGNITION => readings.ignition = flag(value),
                Key::ACCURACY_M | Key::Text("accuracy") => {
                    readings.accuracy_m = readings.accuracy_m.or(value.as_number());
                }
                Key::ODOMETER_M | Key::Text("odometer") => {
                    readings.odometer_m = readings.odometer_m.or(value.as_number());
                }
                IBUTTON | RFID_CARD if attributes.has_other_io_maker() => {}
                Key::DRIVER | IBUTTON | RFID_CARD | Key::Text("driverUniqueId") => {
                    readings.driver_key = readings.driver_key.or_else(|| driver_key(value));
                }
                _ => {}
            }
        }
        readings
    }
}

fn flag(value: Value<'_>) -> Option<bool> {
    match value {
        Value::Bool(flag) => Some(flag),
        Value::Int(0) => Some(false),
        Value::Int(1) => Some(true),
        Value::Text(word) => flag_word(word),
        _ => None,
    }
}

/// A reader with no key on it sends zeros.
fn driver_key(value: Value<'_>) -> Option<Cow<'_, str>> {
    let key = match value {
        Value::Text(text) => Cow::Borrowed(text),
        Value::Int(number) => Cow::Owned(number.to_string()),
        _ => return None,
    };
    let is_blank = key.bytes().all(|byte| byte == b'0');
    (!is_blank && key.len() <= MAX_DRIVER_KEY_BYTES).then_some(key)
}
