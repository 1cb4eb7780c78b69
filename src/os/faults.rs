//! The points at which the simulation makes storage fail. In the product they do nothing.

use std::io;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    Create,
    Read,
    Sync,
    Rename,
    Delete,
    DatabaseRead,
    DatabaseWrite,
    /// The write is in the log, and its caller does not know yet. Only a crash can come here.
    DatabaseReply,
}

#[inline(always)]
pub(crate) fn before(_step: Step) -> io::Result<()> {
    #[cfg(test)]
    crate::os::simulated::take_step(_step)?;
    Ok(())
}
