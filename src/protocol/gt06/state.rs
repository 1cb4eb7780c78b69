//! What follows the GPS block: the cell, the tracker's state, and its alarm.

use super::{ALARM_4G, LOCATION_4G};
use crate::fix::{AttributeWriter, Key, Value};
use crate::protocol::Session;
use crate::protocol::bytes::ByteReader;

const UNKNOWN_ALARM: &str = "unknown";

pub(super) const STATUS_IGNITION: u8 = 0b10;
const STATUS_CHARGING: u8 = 0b100;

/// The country, the network, the area and the cell.
fn read_cell(is_4g: bool, input: &mut ByteReader<'_>) -> Option<[u64; 4]> {
    let (area_width, cell_width) = if is_4g { (4, 8) } else { (2, 3) };
    let mcc = input.unsigned(2)?;
    Some([
        mcc & 0x7fff,
        input.unsigned(if mcc & 0x8000 == 0 { 1 } else { 2 })?,
        input.unsigned(area_width)?,
        input.unsigned(cell_width)?,
    ])
}

/// Returns the ignition. Any other layout is a dialect, of which only the GPS block is understood.
pub(super) fn read_tail(kind: u8, rest: &[u8], attributes: &mut AttributeWriter) -> Option<bool> {
    let mut input = ByteReader(rest);
    let cell = read_cell(kind == LOCATION_4G, &mut input)?;
    let [ignition, reason, reupload] = input.array().filter(|_| matches!(input.0.len(), 0 | 4))?;
    for (name, number) in ["mcc", "mnc", "lac", "cell_id"].into_iter().zip(cell) {
        attributes.add(Key::Text(name), Value::Int(number as i64));
    }
    attributes.add(Key::Text("upload_reason"), Value::Int(reason.into()));
    attributes.add(Key::Text("reupload"), Value::Bool(reupload != 0));
    read_mileage(input.0, attributes);
    Some(ignition != 0)
}

fn read_mileage(rest: &[u8], attributes: &mut AttributeWriter) {
    if let Some(metres) = ByteReader(rest).unsigned(4) {
        attributes.add(Key::ODOMETER_M, Value::Int(metres as i64));
    }
}

/// It has a cell in place of the GPS block, and no time.
pub(super) fn read_cell_alarm(content: &[u8], session: &mut Session) {
    let mut input = ByteReader(content);
    let state = read_cell(false, &mut input).and_then(|_| input.0.try_into().ok());
    let Some(state) = state else {
        return session.add_alarms(&[UNKNOWN_ALARM]);
    };
    let is_on = read_alarm_state(state, &mut session.attributes);
    session.attributes.add(Key::IGNITION, Value::Bool(is_on));
    session.memory.note_ignition(is_on);
}

/// `rest` follows the GPS block. Returns the ignition.
pub(super) fn read_alarm(rest: &[u8], attributes: &mut AttributeWriter) -> Option<bool> {
    match *rest {
        _ if matches!(rest.len(), 14 | 18) => {
            let (state, mileage) = rest[9..].split_first_chunk()?;
            read_mileage(mileage, attributes);
            return Some(read_alarm_state(*state, attributes));
        }
        // Its cell has no length before it, and only the status says which alarm it is.
        [.., status, _, _, _, _] if rest.len() == 13 => {
            let name = alarm_in_status(status).unwrap_or(UNKNOWN_ALARM);
            attributes.add(Key::ALARM, Value::Text(name));
        }
        [.., status, _, _, code, _] if rest.len() == 15 => {
            read_alarm_code(code, status, attributes)
        }
        _ => attributes.add(Key::ALARM, Value::Text(UNKNOWN_ALARM)),
    }
    None
}

/// The same, but its cell may be of either size, and a fence's number may follow.
pub(super) fn read_alarm_with_fence(
    kind: u8,
    rest: &[u8],
    attributes: &mut AttributeWriter,
) -> Option<bool> {
    let mut input = ByteReader(rest.get(1..).unwrap_or_default());
    let state = read_cell(kind == ALARM_4G, &mut input).and_then(|_| input.array());
    match state.filter(|_| input.0.len() <= 1) {
        Some(state) => Some(read_alarm_state(state, attributes)),
        None => read_alarm(rest, attributes),
    }
}

/// Returns the ignition.
fn read_alarm_state(state: [u8; 5], attributes: &mut AttributeWriter) -> bool {
    let [status, battery, signal, code, _language] = state;
    attributes.add(Key::CHARGING, Value::Bool(status & STATUS_CHARGING != 0));
    for (name, number) in [
        ("status", status),
        ("battery_level", battery),
        ("signal", signal),
    ] {
        attributes.add(Key::Text(name), Value::Int(number.into()));
    }
    read_alarm_code(code, status, attributes);
    status & STATUS_IGNITION != 0
}

fn alarm_in_status(status: u8) -> Option<&'static str> {
    match (status >> 3) & 0b111 {
        1 => Some("vibration"),
        2 => Some("power_cut"),
        3 => Some("low_battery"),
        4 => Some("sos"),
        _ => None,
    }
}

fn read_alarm_code(code: u8, status: u8, attributes: &mut AttributeWriter) {
    attributes.add(Key::Text("alarm_code"), Value::Int(code.into()));
    const NAMES: [&str; 6] = [
        "sos",
        "power_cut",
        "vibration",
        "fence_entered",
        "fence_left",
        "overspeed",
    ];
    let name = match usize::from(code).checked_sub(1) {
        // Above these, a code's meaning depends on the model.
        Some(index) => NAMES.get(index).copied(),
        // Some models leave the code at 0.
        None => alarm_in_status(status),
    };
    if let Some(name) = name {
        attributes.add(Key::ALARM, Value::Text(name));
    }
}
