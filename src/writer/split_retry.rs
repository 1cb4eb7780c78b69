//! Finds the rows that a store refuses by halving, without knowing why it refuses them.

use std::ops::Range;

/// Offers `rows` to `append`, which takes all of a range or none of it, until each row is taken
/// or has been refused alone. Returns those. With k of them in n, it tries about 2k·log₂ n times.
pub(super) fn split_retry<E>(
    rows: Range<usize>,
    mut append: impl FnMut(Range<usize>) -> Result<(), E>,
) -> Vec<(usize, E)> {
    let mut refused = Vec::new();
    let mut untried = vec![rows];
    while let Some(rows) = untried.pop() {
        match append(rows.clone()) {
            Ok(()) => {}
            Err(fault) if rows.len() == 1 => refused.push((rows.start, fault)),
            Err(_) => {
                let middle = rows.start.midpoint(rows.end);
                untried.extend([middle..rows.end, rows.start..middle]);
            }
        }
    }
    refused
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_work_grows_as_k_log_n() {
        let mut random = fastrand::Rng::with_seed(1);
        for (n, k) in [
            (500, 0),
            (500, 3),
            (500, 30),
            (8_000, 3),
            (128_000, 1),
            (128_000, 3),
            (128_000, 48),
        ] {
            let bad: BTreeSet<usize> = random.choose_multiple(0..n, k).into_iter().collect();
            let mut tries = 0;
            let mut taken = Vec::new();
            let refused = split_retry(0..n, |rows| {
                tries += 1;
                if bad.range(rows.clone()).next().is_some() {
                    return Err(());
                }
                taken.extend(rows);
                Ok(())
            });
            assert!(refused.iter().map(|(row, ())| row).eq(&bad));
            assert!(
                taken
                    .into_iter()
                    .eq((0..n).filter(|row| !bad.contains(row)))
            );
            assert!(
                tries <= 1 + 2 * k * n.next_power_of_two().ilog2() as usize,
                "{tries} tries for {k} in {n}"
            );
        }
    }
}
