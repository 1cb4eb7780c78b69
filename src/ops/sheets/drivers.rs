//! Reads drivers' keys and names from a sheet.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail};

use crate::fleet::Driver;
use crate::format::csv;
use crate::format::sheet::{self, SheetFile};

/// The names that the columns go by, normalised, the most telling first.
const COLUMNS: [&[&str]; 2] = [
    &[
        "key",
        "driverkey",
        "uniqueid",
        "driveruniqueid",
        "identifier",
        "ibutton",
        "rfid",
    ],
    &["name", "drivername", "driver"],
];

pub(crate) fn read(file: SheetFile<'_>) -> Result<Vec<Driver>> {
    let sheet = sheet::read(file, COLUMNS)?;
    sheet.check_for_extra_rows("driver")?;
    let mut places = HashMap::new();
    let mut drivers = Vec::new();
    for row in &sheet.rows {
        let place = &row.place;
        let [Some(key), Some(name)] = sheet.columns.map(|column| row.get(column)) else {
            bail!("{place}: a row needs both a key and a name");
        };
        let key = &*csv::plain_id(key).map_err(|problem| anyhow!("{place}: {problem}"))?;
        let driver = Driver {
            key: key.to_owned(),
            name: name.to_owned(),
        };
        driver
            .check()
            .map_err(|problem| anyhow!("{place}: {problem}"))?;
        if let Some(earlier) = places.insert(Driver::plain_key(key), place) {
            bail!("{place}: the key {key:?} is used twice, here and in {earlier}");
        }
        drivers.push(driver);
    }
    Ok(drivers)
}
