//! Mends the rows of Traccar's download, which quotes nothing: a comma in an address or in a list
//! of alarms shifts every later cell.

use super::header::Header;
use super::normalise;

const ALARMS: &str = "general sos vibration movement lowspeed overspeed fallDown lowPower lowBattery fault \
    powerOff powerOn door lock unlock geofence geofenceEnter geofenceExit gpsAntennaCut accident tow idle \
    highRpm hardAcceleration hardBraking hardCornering laneChange fatigueDriving powerCut powerRestored \
    jamming temperature parking bonnet footBrake fuelLeak tampering removing";

pub(super) fn is_traccars(header: &Header) -> bool {
    ["fixtime", "servertime", "address"]
        .into_iter()
        .all(|name| header.has_column(name))
}

/// The cells of a row that has too many. None if there is no telling which commas are text.
pub(super) fn rejoin<'a>(row: &'a str, header: &Header) -> Option<Vec<&'a str>> {
    let pieces: Vec<_> = row.split(',').collect();
    let mut surplus = pieces.len().checked_sub(header.names.len())?;
    if pieces.iter().any(|piece| piece.starts_with('"')) {
        return None;
    }
    let mut pieces = pieces.into_iter().peekable();
    let mut rest = row;
    let mut cells = Vec::new();
    for column in 0..header.names.len() {
        let mut len = pieces.next()?.len();
        while len > 0
            && surplus > 0
            && let Some(piece) =
                pieces.next_if(|piece| continues(header, column, &rest[..len], piece))
        {
            len += 1 + piece.len();
            surplus -= 1;
        }
        cells.push(rest[..len].trim());
        rest = rest.get(len + 1..).unwrap_or_default();
    }
    (surplus == 0).then_some(cells)
}

/// Whether `piece` is more of the `text` in `column`, rather than the next cell.
fn continues(header: &Header, column: usize, text: &str, piece: &str) -> bool {
    let name = |column: usize| header.names.get(column).map(|name| normalise(name));
    let is_alarm = |word: &str| ALARMS.split(' ').any(|alarm| alarm == word);
    match (name(column).as_deref(), name(column + 1).as_deref()) {
        _ if header.field(column).is_some() => false,
        _ if piece.starts_with(' ') => true,
        (Some("address"), Some("accuracy")) => !piece.is_empty() && piece.parse::<f64>().is_err(),
        (Some("alarm"), _) => is_alarm(piece) && text.split(',').all(is_alarm),
        _ => false,
    }
}
