//! The fixes that a page of the feed is about, and few others.

use std::ops::ControlFlow;
use std::sync::Arc;

use crate::fix::{LaneId, Track};
use crate::store::head::Head;
use crate::store::{Error, Selection, Snapshot, Stamp, Store};

#[derive(Default)]
pub(crate) struct News {
    /// Records, by their stamps.
    pub(super) tailed: Vec<(Arc<Head>, Stamp)>,
    pub(super) swept: Option<(Snapshot, Selection)>,
}

impl Store {
    /// The newest of the live lane's records after a stamp, and the stamp to go on from. It may pass
    /// some over, so it serves only to let live fixes overtake a cursor.
    pub(crate) fn live_news_after(&self, after: Stamp, most_fixes: u64) -> (News, Stamp) {
        let contents = self.contents();
        let frozen = contents.frozen[LaneId::Live].iter();
        let mut records = Vec::new();
        for head in frozen.chain([&contents.open[LaneId::Live]]) {
            let unseen = head.stamps_after(after, usize::MAX).into_iter();
            records.extend(unseen.map(|(stamp, fixes)| (head, stamp, fixes)));
        }
        let last = records.last().map_or(after, |(_, stamp, _)| *stamp);
        let mut news = News::default();
        let mut fixes_taken = 0;
        while fixes_taken < most_fixes
            && let Some((head, stamp, fixes)) = records.pop()
        {
            news.tailed.push((head.clone(), stamp));
            fixes_taken += fixes;
        }
        (news, last)
    }

    /// Visits some of one device's fixes at a time, less what has been removed by now.
    pub(crate) fn read_news<E: From<Error>>(
        &self,
        news: &News,
        mut visit: impl FnMut(&str, &Track) -> Result<(), E>,
    ) -> Result<(), E> {
        self.read_tailed(news, &mut visit)?;
        let Some((snapshot, selection)) = &news.swept else {
            return Ok(());
        };
        let mut outcome = Ok(());
        snapshot.scan(selection, |chunk| {
            outcome = visit(chunk.device, chunk.fixes);
            Ok(match outcome {
                Ok(()) => ControlFlow::Continue(()),
                Err(_) => ControlFlow::Break(()),
            })
        })?;
        outcome
    }

    /// By device, since a device's fixes pack far better together.
    fn read_tailed<E: From<Error>>(
        &self,
        news: &News,
        visit: &mut impl FnMut(&str, &Track) -> Result<(), E>,
    ) -> Result<(), E> {
        const BUNDLES_AT_A_TIME: usize = 128;
        let tombstones = self.tombstones().current();
        let tailed = news.tailed.iter();
        let records = Vec::from_iter(tailed.map(|(head, stamp)| head.record_at(*stamp)));
        let mut bundles = Vec::new();
        for (fixes, origin) in &records {
            bundles.extend(fixes.bundles().map(|bundle| (bundle, *origin)));
        }
        bundles.sort_by_key(|(bundle, _)| (bundle.device, bundle.earliest));
        let by_device = bundles.chunk_by(|(a, _), (b, _)| a.device == b.device);
        let mut unpacked = Track::default();
        let mut kept = Track::default();
        for some in by_device.flat_map(|own| own.chunks(BUNDLES_AT_A_TIME)) {
            let device = some[0].0.device;
            kept.clear();
            for (bundle, origin) in some {
                unpacked.clear();
                bundle.unpack(&mut unpacked).map_err(Error::from)?;
                let removed =
                    tombstones.removed_times(device, *origin, bundle.earliest, bundle.latest);
                kept.extend_except(&unpacked, 0..unpacked.len(), &removed);
            }
            if !kept.is_empty() {
                visit(device, &kept)?;
            }
        }
        Ok(())
    }
}
