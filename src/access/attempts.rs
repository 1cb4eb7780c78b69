//! Slows the guessing of passwords.
//!
//! No count belongs to a user alone, or a stranger could use it up and lock them out. Each belongs to
//! an address, or to a browser that has signed in as that user before.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::User;
use super::allowance::Allowance;

/// Only a password that is checked is counted, which keeps the counts that are in force below this.
const TIDY_FROM_COUNTS: usize = 8192;

const FOR_ONE_USER: Allowance = Allowance {
    at_once: 5,
    then_every: Duration::from_secs(20),
};
const FOR_ALL_USERS: Allowance = Allowance {
    at_once: 30,
    then_every: Duration::from_secs(2),
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Visitor {
    KnownBrowser(String),
    Stranger(IpAddr),
}

impl Visitor {
    /// One subscriber has a whole /64 of IPv6.
    pub(crate) fn at(address: IpAddr) -> Self {
        Self::Stranger(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from(u128::from(address) >> 64 << 64).into(),
            address => address,
        })
    }
}

/// A visitor, and one user or all.
type Key = (Visitor, Option<String>);

/// For each count, when it will be back at zero.
#[derive(Default)]
pub(crate) struct Attempts(Mutex<HashMap<Key, Instant>>);

fn counts_of(visitor: &Visitor, user: &str) -> [(Key, Allowance); 2] {
    [
        ((visitor.clone(), Some(User::key_of(user))), FOR_ONE_USER),
        ((visitor.clone(), None), FOR_ALL_USERS),
    ]
}

impl Attempts {
    /// Counts one before its password is checked, so that many at once gain nothing. The error is how
    /// long to wait.
    pub(crate) fn count(
        &self,
        visitor: &Visitor,
        user: &str,
        now: Instant,
    ) -> Result<(), Duration> {
        let mut all = self.0.lock();
        if all.len() >= TIDY_FROM_COUNTS {
            all.retain(|_, clear_at| *clear_at > now);
        }
        let counts = counts_of(visitor, user);
        for (key, allowance) in &counts {
            allowance.check(*all.get(key).unwrap_or(&now), now)?;
        }
        for (key, allowance) in counts {
            allowance.spend(all.entry(key).or_insert(now), now);
        }
        Ok(())
    }

    /// For one that was right, or never checked.
    pub(crate) fn take_back(&self, visitor: &Visitor, user: &str) {
        let mut all = self.0.lock();
        for (key, allowance) in counts_of(visitor, user) {
            if let Some(clear_at) = all.get_mut(&key) {
                *clear_at -= allowance.then_every;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(address: &str) -> Visitor {
        Visitor::at(address.parse().unwrap())
    }

    #[test]
    fn a_count_runs_down_with_time_and_covers_one_network() {
        let attempts = Attempts::default();
        let start = Instant::now();
        for host in 1..=5 {
            let visitor = at(&format!("2001:db8::{host}"));
            assert_eq!(attempts.count(&visitor, "ada", start), Ok(()));
        }
        let same_network = at("2001:db8::ffff");
        let wait = attempts.count(&same_network, " ADA", start).unwrap_err();
        assert_eq!(wait, FOR_ONE_USER.then_every);
        assert_eq!(attempts.count(&at("2001:db8:0:1::1"), "ada", start), Ok(()));
        assert_eq!(attempts.count(&same_network, "ada", start + wait), Ok(()));
        assert!(attempts.count(&same_network, "ada", start + wait).is_err());
    }

    #[test]
    fn trying_many_names_is_slowed_too() {
        let attempts = Attempts::default();
        let now = Instant::now();
        let is_allowed = |number: &u32| {
            attempts
                .count(&at("192.0.2.1"), &number.to_string(), now)
                .is_ok()
        };
        assert_eq!((0..100).filter(is_allowed).count(), 30);
    }
}
