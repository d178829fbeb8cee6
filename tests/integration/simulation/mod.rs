//! Runs a random workload through random faults, lets everything settle with no help but replaying
//! dead letters, and checks the guarantees against what the providers really received.
//!
//! `SEEDS=17..18 cargo test --workspace simulation::every_seed` runs one seed again.

mod checks;
mod features;
mod workload;

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use crate::world::{Fault, Received, Safeguard};

struct Run {
    violations: Vec<String>,
    struck: BTreeMap<Fault, usize>,
    received: Vec<Received>,
}

fn run(seed: u64, removed: Option<Safeguard>) -> Run {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.unwrap().block_on(async {
        let played = workload::play(seed, removed).await;
        let violations = checks::violations(&played).await;
        let state = played.world.state();
        Run { violations, struck: state.struck.clone(), received: state.received.clone() }
    })
}

fn seeds() -> Range<u64> {
    let seeds = std::env::var("SEEDS").unwrap_or("0..20".to_owned());
    let (from, to) = seeds.split_once("..").expect("SEEDS looks like 0..200");
    from.parse().unwrap()..to.parse().unwrap()
}

#[test]
fn every_seed_keeps_the_guarantees() {
    let seeds = seeds();
    let next = AtomicU64::new(seeds.start);
    let totals = Mutex::new((BTreeMap::<Fault, usize>::new(), 0, Vec::new()));
    let work = || {
        while let Some(seed) =
            Some(next.fetch_add(1, Ordering::Relaxed)).filter(|s| seeds.contains(s))
        {
            let run = std::panic::catch_unwind(|| run(seed, None));
            let (struck, calls, failures) = &mut *totals.lock().unwrap();
            let violations = run.map_or(vec!["the run panicked".to_owned()], |run| {
                run.struck
                    .iter()
                    .for_each(|(fault, count)| *struck.entry(*fault).or_default() += count);
                *calls += run.received.len();
                run.violations
            });
            failures.extend(
                violations.first().map(|first| format!("SEEDS={seed}..{}: {first}", seed + 1)),
            );
        }
    };
    let threads = std::thread::available_parallelism().unwrap().get();
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));

    let (struck, calls, failures) = totals.into_inner().unwrap();
    println!("seeds {seeds:?}: {calls} provider calls; faults {struck:?}");
    assert!(failures.is_empty(), "{} seeds failed:\n{}", failures.len(), failures.join("\n"));
    if seeds.count() >= 50 {
        assert_eq!(struck.len(), Fault::Denied as usize, "some kind of fault never struck");
    }
}

#[test]
fn a_seed_always_gives_the_same_run() {
    let (first, second) = (run(7, None), run(7, None));
    assert!(!first.received.is_empty());
    assert_eq!((first.received, first.struck), (second.received, second.struck));
}

fn first_violation(removed: Safeguard) -> String {
    let found = (0..100).find_map(|seed| Some((seed, run(seed, Some(removed)).violations.pop()?)));
    let (seed, violation) = found.expect("the simulation notices");
    println!("without {removed:?}, seed {seed}: {violation}");
    violation
}

#[test]
fn it_fails_without_the_owner_token() {
    first_violation(Safeguard::OwnerToken);
}

#[test]
fn it_fails_without_the_write_before_the_send() {
    first_violation(Safeguard::WriteBeforeSend);
}

#[test]
fn it_fails_without_the_sweep() {
    assert!(first_violation(Safeguard::Sweep).starts_with("1:"));
}
