//! The register as spreadsheets, for the commands and the browser alike.

pub(crate) mod devices;
pub(crate) mod drivers;
pub(crate) mod preview;
pub(crate) mod vehicles;
