//! A reader of files: with no options, with all that it might ask for, and on its own dead letters.

use crate::assert_sound;
use crate::fix::{Parcel, Source, SpeedUnit};
use crate::format::{self, DateOrder, InputFormat, ReadOptions};

const FILES: [(&str, &str); 9] = [
    (
        "csv",
        "device;time;lat;lon;speed_kmh;attributes\n1;25.03.2026 9:05 PM;1,5;2,5;1.040,5;\"{\"\"a\"\":1}\"\n",
    ),
    (
        "csv",
        "imei,date,time,lat,N/S,lon,E/W,valid,speed,alt\n1234.0,260310,080000,34°30'03\",S,58.7W,W,No fix,3 km/h,9 ft\n",
    ),
    (
        "csv",
        "deviceId,serverTime,fixTime,latitude,longitude,address,accuracy,alarm,x\n1,0,1800000000,1,2,a, b,0.0,sos,tow,1\n",
    ),
    (
        "json",
        r#"[{"device":"1","time":"2027-01-15T08:00:00Z","lat":1,"lon":"2","speed":3,"attributes":{"a":[1,{"b":2.5}]}}]"#,
    ),
    (
        "jsonl",
        "{\"device\":1,\"time\":1800000000.5,\"lat\":1,\"lon\":2,\"valid\":false,\"satellites\":9}\n{\"alarm\":\"sos\"}\n",
    ),
    (
        "gpx",
        r#"<?xml version="1.0" encoding="ISO-8859-1"?><gpx creator="Trackyard"><trk><name>&#233;&amp;</name><trkseg><trkpt lat="1" lon="2"><time>2027-01-15T08:00:00Z</time><ele>1</ele><extensions><speed><![CDATA[3]]></speed></extensions></trkpt></trkseg></trk></gpx>"#,
    ),
    (
        "gpx",
        r#"<?xml version="1.0" encoding="Shift_JIS"?><gpx><wpt/></gpx>"#,
    ),
    (
        "nmea",
        "$GPRMC,094907.000,A,6000.5332,N,03020.5192,E,1.17,60.26,091111,,\n$GPGGA,094907,6000.5,N,03020.5,E,1,08,0.9,545.4,M\n",
    ),
    (
        "nmea",
        "$GPZDA,235958,10,03,2026\n$GPGGA,235959,4630.0,N,00854.0,E,1,08\n$GPGGA,000000,4630.0,N,00854.0,E,1,08\n$GPZDA,000001,11,03,2026\n",
    ),
];

pub(crate) fn seeds() -> impl Iterator<Item = (&'static str, Vec<u8>)> {
    FILES.into_iter().map(|(name, file)| (name, file.into()))
}

pub(crate) fn fuzz(format: InputFormat, input: &[u8]) {
    let bare = ReadOptions {
        format: Some(format),
        ..ReadOptions::default()
    };
    let orders = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];
    let told = ReadOptions {
        device: Some("1".to_owned()),
        time_zone: Some("+02:00".to_owned()),
        speed_unit: input.len().is_multiple_of(2).then_some(SpeedUnit::Knots),
        date_order: Some(orders[input.len() % 3]),
        date: input
            .len()
            .is_multiple_of(5)
            .then_some(jiff::civil::date(2026, 3, 10)),
        ..bare.clone()
    };
    let mut check = |parcel: Parcel| {
        assert_sound(&parcel);
        let letter = parcel.unreadable.first();
        letter.and_then(format::read_again).inspect(assert_sound);
        Ok(())
    };
    _ = format::read(input, &bare, Source::HTTP, &mut check);
    _ = format::read(input, &told, Source::IMPORT, &mut check);
}
