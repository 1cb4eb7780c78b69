//! How many devices are in each state. One walk of the register serves every reader.

use std::collections::HashMap;

use super::{Fleet, Groups, State};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DeviceCounts {
    pub total: u64,
    pub online: u64,
    pub held: u64,
    pub catching_up: u64,
    /// The fixes that devices still seem to have buffered.
    pub still_to_send: u64,
}

/// By the group that each device is in now.
#[derive(Default)]
pub(crate) struct CountsByGroup {
    named: HashMap<String, DeviceCounts>,
    in_no_group: DeviceCounts,
}

impl CountsByGroup {
    fn of_group(&mut self, group: Option<&str>) -> &mut DeviceCounts {
        let Some(group) = group else {
            return &mut self.in_no_group;
        };
        if !self.named.contains_key(group) {
            self.named.insert(group.to_owned(), DeviceCounts::default());
        }
        self.named.get_mut(group).expect("it was just added")
    }

    pub(crate) fn seen_by(&self, reader: &Groups) -> DeviceCounts {
        let named = self.named.iter().map(|(name, own)| (Some(&**name), own));
        let mut sum = DeviceCounts::default();
        for (group, own) in named.chain([(None, &self.in_no_group)]) {
            if reader.include(group) {
                sum.total += own.total;
                sum.online += own.online;
                sum.held += own.held;
                sum.catching_up += own.catching_up;
                sum.still_to_send += own.still_to_send;
            }
        }
        sum
    }
}

impl Fleet {
    pub(crate) fn count_devices(&self) -> CountsByGroup {
        let catalogue = self.catalogue.current();
        let mut by_group = CountsByGroup::default();
        let moment = self.moment();
        self.register.walk(|device| {
            let counts = by_group.of_group(catalogue.group_of(device, moment.now()));
            let state = device.state(&moment);
            counts.total += u64::from(state != State::Held);
            counts.held += u64::from(state == State::Held);
            counts.online += u64::from(!matches!(state, State::Held | State::Offline));
            counts.catching_up += u64::from(state == State::CatchingUp);
            counts.still_to_send += device.still_to_send(&moment);
        });
        by_group
    }
}
