//! The names of drivers' keys.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Checked, check_name};
use crate::db::{self, Db, Record, Table};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Driver {
    pub key: String,
    pub name: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct DriverView {
    pub key: String,
    pub name: String,
}

impl Record for Driver {
    const PREFIX: &str = "driver/";
    const PLURAL: &str = "drivers' keys";
    const LIMIT: usize = 200_000;
}

#[derive(Clone)]
pub(crate) struct Drivers(pub(super) Table<Driver>);

impl Driver {
    pub(crate) fn check(&self) -> Checked {
        check_name("a driver's key", &self.key)?;
        check_name("a driver's name", &self.name)
    }

    pub(crate) fn view(&self) -> DriverView {
        DriverView {
            key: self.key.clone(),
            name: self.name.clone(),
        }
    }

    /// The same for each spelling of one key. Traccar shows an iButton in capitals, with its eight
    /// bytes in the opposite order to Teltonika's.
    pub(crate) fn plain_key(key: &str) -> String {
        match hex::decode(key) {
            Ok(bytes) if bytes.len() == 8 => {
                let reversed = bytes.iter().rev().copied().collect();
                hex::encode(bytes.min(reversed))
            }
            Ok(_) => key.to_ascii_lowercase(),
            Err(_) => key.to_owned(),
        }
    }
}

impl Drivers {
    pub(super) fn open(db: &Db) -> db::Result<Self> {
        Table::open(db).map(Self)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Driver>> {
        self.0.values()
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Arc<Driver>> {
        self.0.get(&Driver::plain_key(key))
    }

    /// The key itself, until it is given a name.
    pub(crate) fn name_of<'a>(&'a self, key: &'a str) -> &'a str {
        self.get(key).map_or(key, |driver| &driver.name)
    }

    /// Says whether the key is new.
    pub(crate) fn set(&mut self, driver: Driver) -> Checked<bool> {
        driver.check()?;
        self.0.put(&Driver::plain_key(&driver.key), driver)
    }

    pub(crate) fn remove(&mut self, key: &str) -> Checked<Arc<Driver>> {
        let unknown =
            || format!("no driver has the key {key:?}: `trackyard drivers list` shows them");
        self.0.remove(&Driver::plain_key(key)).ok_or_else(unknown)
    }
}
