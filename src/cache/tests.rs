//! On Tokio's paused clock.

use tokio::time::sleep;

use super::*;

const TTL: Duration = Duration::from_secs(30);
const QUICK: Duration = Duration::from_millis(5);
const SLOW: Duration = Duration::from_millis(250);

fn cache() -> Arc<Cache<u64>> {
    fastrand::seed(3);
    let breaker = BreakerSettings {
        latency: Duration::from_millis(200),
        failure_share: 0.05,
        min_samples: 20,
        open_for: Duration::from_secs(5),
    };
    Cache::new(Settings {
        bytes: 64 << 20,
        ttl: TTL,
        load_timeout: TTL,
        breaker,
    })
}

async fn load(took: Duration, value: u64) -> Result<Loaded<u64>, Failure> {
    sleep(took).await;
    Ok(Loaded {
        value,
        bytes: 8,
        is_bulky: false,
        interactive: Some(took),
    })
}

async fn get(
    cache: &Arc<Cache<u64>>,
    key: impl ToString,
    took: Duration,
) -> Result<Lookup, Failure> {
    cache
        .get(&key.to_string(), |_| Validity::Current, || load(took, 1))
        .await
        .map(|served| served.lookup)
}

fn loads(cache: &Cache<u64>) -> u64 {
    cache.counters.loads.load(Ordering::Relaxed)
}

#[tokio::test(start_paused = true)]
async fn one_load_serves_a_crowd_even_if_its_first_reader_leaves() {
    let cache = cache();
    assert!(
        tokio::time::timeout(QUICK, get(&cache, "key", SLOW))
            .await
            .is_err()
    );
    let mut crowd = tokio::task::JoinSet::new();
    for cache in vec![cache.clone(); 10_000] {
        crowd.spawn(async move { get(&cache, "key", SLOW).await });
    }
    assert!(
        crowd
            .join_all()
            .await
            .iter()
            .all(|lookup| *lookup == Ok(Lookup::Miss))
    );
    assert_eq!(loads(&cache), 1);
}

#[tokio::test(start_paused = true)]
async fn bulky_answers_push_out_only_each_other() {
    let cache = cache();
    let bulky = || async {
        Ok(Loaded {
            value: 1,
            bytes: 6 << 20,
            is_bulky: true,
            interactive: None,
        })
    };
    get(&cache, "small", QUICK).await.unwrap();
    for number in 0..20 {
        cache
            .get(&number.to_string(), |_| Validity::Current, bulky)
            .await
            .unwrap();
    }
    for (key, lookup) in [
        ("small", Lookup::Hit),
        ("19", Lookup::Hit),
        ("18", Lookup::Hit),
        ("17", Lookup::Miss),
    ] {
        assert_eq!(get(&cache, key, QUICK).await, Ok(lookup), "{key}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stuck_load_frees_its_key() {
    let cache = cache();
    assert!(matches!(
        get(&cache, "key", 100 * TTL).await,
        Err(Failure::Failed(_))
    ));
    assert_eq!(get(&cache, "key", QUICK).await, Ok(Lookup::Miss));
}

#[tokio::test(start_paused = true)]
async fn a_change_during_a_load_is_not_hidden() {
    let cache = cache();
    let at_least = |generation: u64| {
        move |value: &u64| {
            if *value >= generation {
                Validity::Current
            } else {
                Validity::Outdated
            }
        }
    };
    let (early, late) = tokio::join!(
        cache.get("key", at_least(1), || load(SLOW, 1)),
        cache.get("key", at_least(2), || load(SLOW, 2))
    );
    assert_eq!((early.unwrap().value, late.unwrap().value), (1, 2));
}

#[tokio::test(start_paused = true)]
async fn a_hot_key_never_misses() {
    let cache = cache();
    let end = Instant::now() + 100 * TTL;
    get(&cache, "key", QUICK).await.unwrap();
    while Instant::now() < end {
        assert_eq!(get(&cache, "key", QUICK).await, Ok(Lookup::Hit));
        sleep(Duration::from_millis(200)).await;
    }
    assert!(
        (100..=250).contains(&loads(&cache)),
        "{} loads",
        loads(&cache)
    );
}

#[tokio::test(start_paused = true)]
async fn keys_made_together_expire_apart() {
    let cache = cache();
    futures_util::future::join_all((0..10_000).map(|key| get(&cache, key, QUICK))).await;
    let mut expiries_by_second = HashMap::<u64, u32>::default();
    for key in 0..10_000 {
        let entry = cache.entries.get(&key.to_string()).unwrap();
        *expiries_by_second.entry(entry.life.as_secs()).or_default() += 1;
    }
    assert!(
        expiries_by_second.values().all(|keys| *keys < 1000),
        "{expiries_by_second:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn the_breaker_opens_on_latency_serves_stale_and_closes() {
    let cache = cache();
    get(&cache, "old", QUICK).await.unwrap();
    sleep(2 * TTL).await;
    for key in 0..20 {
        assert_eq!(cache.breaker_state(), "closed");
        get(&cache, key, SLOW).await.unwrap();
    }
    assert_eq!(
        (
            get(&cache, "old", QUICK).await,
            get(&cache, "new", QUICK).await
        ),
        (Ok(Lookup::Stale), Err(Failure::Busy))
    );
    assert!(
        cache
            .get("old", |_| Validity::Void, || load(QUICK, 1))
            .await
            .is_err()
    );
    sleep(Duration::from_secs(5)).await;
    get(&cache, "slow probe", SLOW).await.unwrap();
    assert_eq!(cache.breaker_state(), "open");
    sleep(Duration::from_secs(5)).await;
    for key in 100..103 {
        assert_eq!(cache.breaker_state(), "half_open");
        get(&cache, key, QUICK).await.unwrap();
    }
    assert_eq!(cache.breaker_state(), "closed");
}

#[tokio::test(start_paused = true)]
async fn the_breaker_opens_when_over_one_load_in_twenty_fails() {
    let cache = cache();
    for key in 0..38 {
        get(&cache, key, QUICK).await.unwrap();
    }
    for expected in ["closed", "closed", "open"] {
        _ = cache
            .get(
                "bad",
                |_| Validity::Current,
                || async { Err(Failure::Failed(String::new())) },
            )
            .await;
        assert_eq!(cache.breaker_state(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn long_scans_do_not_open_the_breaker() {
    let cache = cache();
    for key in 0..50 {
        let long_scan = || async {
            Ok(Loaded {
                interactive: None,
                ..load(SLOW, 1).await?
            })
        };
        cache
            .get(&key.to_string(), |_| Validity::Current, long_scan)
            .await
            .unwrap();
    }
    assert_eq!(cache.breaker_state(), "closed");
}
