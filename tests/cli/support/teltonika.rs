//! Codec 8 with five IO values a record, written apart from the product's own encoder.

use super::Wire;

pub(crate) const RECORD_BYTES: usize = 45;
static CRC: crc::Crc<u16, crc::Table<16>> = crc::Crc::<u16, crc::Table<16>>::new(&crc::CRC_16_ARC);

#[derive(Clone, Copy, Default)]
pub(crate) struct Record {
    pub time_ms: i64,
    pub lat_e7: i32,
    pub lon_e7: i32,
    pub altitude_m: i16,
    pub heading: u16,
    pub satellites: u8,
    pub speed_kmh: u16,
    pub ignition: u8,
    pub signal: u8,
    pub supply_mv: u16,
    pub battery_mv: u16,
    pub odometer_m: u32,
}

impl Record {
    pub(crate) fn at(time_ms: i64) -> Self {
        Self {
            time_ms,
            lat_e7: 410_000_000 + (time_ms % 99_991) as i32,
            lon_e7: 290_000_000,
            satellites: 9,
            ignition: 1,
            ..Self::default()
        }
    }
}

pub(crate) fn login(imei: &str) -> Vec<u8> {
    [&[0, imei.len() as u8], imei.as_bytes()].concat()
}

pub(crate) fn frame(data: &[u8]) -> Vec<u8> {
    let mut frame = [&(data.len() as u64).to_be_bytes(), data, &[0; 4]].concat();
    seal(&mut frame);
    frame
}

/// Writes a frame's checksum.
pub(crate) fn seal(frame: &mut [u8]) {
    let end = frame.len() - 4;
    let checksum = u32::from(CRC.checksum(&frame[8..end]));
    frame[end..].copy_from_slice(&checksum.to_be_bytes());
}

/// Its ack is `[0, 5, 0xca, 0xfe, 1, number, count]`.
pub(crate) fn datagram(imei: &str, number: u8, records: &[Record]) -> Vec<u8> {
    let frame = packet(records);
    let body = [
        &[0xca, 0xfe, 1, number],
        &login(imei)[..],
        &frame[8..frame.len() - 4],
    ]
    .concat();
    [&(body.len() as u16).to_be_bytes()[..], &body].concat()
}

pub(crate) fn packet(records: &[Record]) -> Vec<u8> {
    let mut data = Vec::with_capacity(3 + records.len() * RECORD_BYTES);
    data.extend([8, records.len() as u8]);
    for record in records {
        let parts: [&[u8]; 16] = [
            &record.time_ms.to_be_bytes(),
            &[0],
            &record.lon_e7.to_be_bytes(),
            &record.lat_e7.to_be_bytes(),
            &record.altitude_m.to_be_bytes(),
            &record.heading.to_be_bytes(),
            &[record.satellites],
            &record.speed_kmh.to_be_bytes(),
            &[0, 5, 2, 239, record.ignition, 21, record.signal],
            &[2, 66],
            &record.supply_mv.to_be_bytes(),
            &[67],
            &record.battery_mv.to_be_bytes(),
            &[1, 16],
            &record.odometer_m.to_be_bytes(),
            &[0],
        ];
        parts.iter().for_each(|part| data.extend_from_slice(part));
    }
    data.push(records.len() as u8);
    frame(&data)
}

impl Wire {
    /// None unless the login is accepted.
    pub(crate) fn teltonika(address: &str, imei: &str) -> Option<Self> {
        let mut wire = Self::to(address).ok()?;
        (wire.exchange(&login(imei), 1)? == [1]).then_some(wire)
    }

    /// Says whether the records were acknowledged.
    pub(crate) fn send(&mut self, records: &[Record]) -> bool {
        self.exchange(&packet(records), 4)
            .is_some_and(|ack| ack == [0, 0, 0, records.len() as u8])
    }
}
