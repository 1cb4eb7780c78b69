//! What the program asks of the operating system, and what the simulation puts in its place.

pub(crate) mod command;
pub(crate) mod crypto;
pub(crate) mod disk;
pub(crate) mod durable;
pub(crate) mod faults;
#[cfg(test)]
pub(crate) mod simulated;
pub(crate) mod threads;
pub(crate) mod tls_client;

pub(crate) fn host_name() -> String {
    let system = rustix::system::uname();
    system.nodename().to_string_lossy().into_owned()
}
