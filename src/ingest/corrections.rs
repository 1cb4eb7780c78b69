//! Mends the two faults of trackers' clocks that can be mended. The time as sent is kept.

use std::time::Duration;

use crate::fix::{AttributeWriter, Batch, Fix, Key, Millis, Receipt, Span, Value};
use crate::fleet::LONGEST_BUFFER;

/// GPS counts weeks in ten bits, so an old receiver can be exactly 1,024 weeks behind.
const ROLLOVER: Duration = Duration::from_secs(1024 * 7 * 24 * 3600);
const FURTHEST_AHEAD: Duration = Duration::from_secs(24 * 3600);

fn has_rolled_over(time: Millis, receipt: Receipt) -> bool {
    let a_rollover_ago =
        receipt.at - LONGEST_BUFFER - ROLLOVER..=receipt.at + FURTHEST_AHEAD - ROLLOVER;
    receipt.clock_trusted && a_rollover_ago.contains(&time)
}

pub(super) fn corrected(sent: Millis, clock_offset_seconds: i64, receipt: Receipt) -> Millis {
    let time = if has_rolled_over(sent, receipt) {
        sent + ROLLOVER
    } else {
        sent
    };
    // A fix that came without a time has the server's.
    if sent == receipt.at {
        time
    } else {
        time.plus(-1000 * clock_offset_seconds)
    }
}

/// If any fix of `span` needs it, fills `out` with the corrected span and returns true.
pub(super) fn apply(
    batch: &Batch,
    span: &Span<'_>,
    clock_offset_seconds: i64,
    receipt: Receipt,
    out: &mut Batch,
) -> bool {
    let rolled_over = |time: Millis| has_rolled_over(time, receipt);
    if clock_offset_seconds == 0
        && !batch.fixes().points()[span.rows.clone()]
            .iter()
            .any(|point| rolled_over(point.time))
    {
        return false;
    }
    out.clear();
    let mut attributes = AttributeWriter::default();
    for Fix {
        mut point,
        attributes: sent,
    } in span.rows.clone().map(|row| batch.fixes().get(row))
    {
        let sent_time = point.time;
        point.time = corrected(sent_time, clock_offset_seconds, receipt);
        sent.for_each(|(key, value)| attributes.add(key, value));
        if rolled_over(sent_time) {
            attributes.add(Key::Text("week_rollover"), Value::Bool(true));
            attributes.add(
                Key::Text("original_time"),
                Value::Text(&sent_time.to_string()),
            );
        }
        if clock_offset_seconds != 0 && sent_time != receipt.at {
            attributes.add(
                Key::Text("clock_offset_seconds"),
                Value::Int(clock_offset_seconds),
            );
        }
        out.push(
            span.device,
            span.source,
            Fix {
                point,
                attributes: attributes.finish(),
            },
        );
    }
    true
}
