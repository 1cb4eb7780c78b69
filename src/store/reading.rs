//! Reading across a removal, which does not wait for readers and so cuts their snapshots short.

use std::ops::ControlFlow;

use super::{Chunk, Error, Result, Selection, Snapshot, Store};
use crate::fix::Track;

/// Each further try needs another removal, so this ends.
pub(super) fn until_current<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match attempt() {
            Err(Error::Superseded) => {}
            outcome => return outcome,
        }
    }
}

impl Store {
    /// For work that can begin again.
    pub(crate) fn read<T>(&self, mut work: impl FnMut(&Snapshot) -> Result<T>) -> Result<T> {
        until_current(|| work(&self.snapshot()))
    }

    /// For an answer that is already on its way: after a removal it goes on from its last fix, in a
    /// new snapshot. Says whether no damaged segment kept any fix from it.
    pub(crate) fn scan_through_removals(
        &self,
        selection: &Selection,
        mut sink: impl FnMut(&str, &Track) -> Result<()>,
    ) -> Result<bool> {
        let mut last_device = selection.from_device.clone();
        let mut last_fix = Track::default();
        let mut is_whole = true;
        self.read(|snapshot| {
            let remaining = Selection {
                from_device: last_device.clone(),
                ..selection.clone()
            };
            let scanned =
                snapshot
                    .with_small_slices()
                    .scan(&remaining, |Chunk { device, fixes, .. }| {
                        match last_fix
                            .last()
                            .filter(|sent| device == last_device && fixes.get(0) <= *sent)
                        {
                            Some(sent) if fixes.last() <= Some(sent) => {
                                return Ok(ControlFlow::Continue(()));
                            }
                            Some(sent) => {
                                sink(device, &fixes.iter().filter(|fix| *fix > sent).collect())?
                            }
                            None => sink(device, fixes)?,
                        }
                        device.clone_into(&mut last_device);
                        last_fix.clear();
                        last_fix.extend(fixes, fixes.len() - 1..fixes.len());
                        Ok(ControlFlow::Continue(()))
                    });
            is_whole &= snapshot.is_whole(selection);
            scanned
        })?;
        Ok(is_whole)
    }
}
