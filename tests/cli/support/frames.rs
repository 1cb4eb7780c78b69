//! Messages of the binary protocols, put together here and not by the product's own encoders.

fn crc(algorithm: &'static crc::Algorithm<u16>, bytes: &[u8]) -> [u8; 2] {
    crc::Crc::<u16>::new(algorithm)
        .checksum(bytes)
        .to_be_bytes()
}

/// Spaces are ignored.
pub(crate) fn bytes(hex: &str) -> Vec<u8> {
    hex::decode(hex.replace(' ', "")).unwrap()
}

fn gt06_of_form(start: &[u8], high_len: &[u8], kind: u8, content: &str) -> Vec<u8> {
    let content = bytes(content);
    let checked = [
        high_len,
        &[content.len() as u8 + 5, kind],
        &content,
        &[0, 1],
    ]
    .concat();
    [
        start,
        &checked,
        &crc(&crc::CRC_16_IBM_SDLC, &checked),
        b"\r\n",
    ]
    .concat()
}

pub(crate) fn gt06(kind: u8, content: &str) -> Vec<u8> {
    gt06_of_form(b"xx", &[], kind, content)
}

/// One that begins with `79 79`.
pub(crate) fn gt06_long(kind: u8, content: &str) -> Vec<u8> {
    gt06_of_form(b"yy", &[0], kind, content)
}

/// From the terminal 12345678901. `part` is its number and how many there are.
pub(crate) fn jt808_part(id: u16, part: Option<(u16, u16)>, body: &str) -> Vec<u8> {
    let body = bytes(body);
    let (flag, part) = match part {
        Some((number, parts)) => (0x2000, format!("{parts:04x}{number:04x}")),
        None => (0, String::new()),
    };
    let header = format!(
        "{id:04x} {:04x} 012345678901 0000 {part}",
        flag | body.len()
    );
    let mut content = [bytes(&header), body].concat();
    content.push(content.iter().fold(0, |check, byte| check ^ byte));
    let escaped = content.into_iter().flat_map(|byte| match byte {
        0x7d | 0x7e => vec![0x7d, byte - 0x7c],
        _ => vec![byte],
    });
    [0x7e].into_iter().chain(escaped).chain([0x7e]).collect()
}

pub(crate) fn jt808(id: u16, body: &str) -> Vec<u8> {
    jt808_part(id, None, body)
}

pub(crate) fn ruptela(imei: &str, command: u8, payload: &str) -> Vec<u8> {
    let imei: u64 = imei.parse().unwrap();
    let content = bytes(&format!("{imei:016x} {command:02x} {payload}"));
    let len = (content.len() as u16).to_be_bytes();
    [&len[..], &content, &crc(&crc::CRC_16_KERMIT, &content)].concat()
}
