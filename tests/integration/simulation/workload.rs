//! What one seed publishes and deploys, and how its providers behave.

use std::{
    ops::Range,
    sync::{Arc, LazyLock, Mutex},
};

use serde_json::{Value, json};
use tocsin_catalog::Catalog;
use tocsin_core::{
    accept::{Acceptance, Acceptor, Age, Parser},
    operations::{Pauses, Replays},
};
use tocsin_domain::{
    arrival::Arrival,
    dead_letter::{DeadLetterReason, DeadLetterStatus},
    pause::{Pause, PauseScope},
    provider::{Delivery, Reply},
    record::Record,
    time::{MINUTE, SECOND, Time},
};

use super::features;
use crate::{
    support::{SETTINGS, catalog_with, event, event_file, file, rule, with},
    world::{Host, Safeguard, World},
};

const KINDS: [&str; 8] =
    ["Email", "Email", "Once", "Webhook", "Both", "Ordered", "Ordered", "Ordered"];
pub const WAITS: usize = 3;
pub const TENANTS: [&str; 2] = ["north", "south"];

/// Before and after a deploy that rewords one rule, renames one and removes one.
pub static CATALOGS: LazyLock<[Arc<Catalog>; 2]> = LazyLock::new(|| {
    let settings = SETTINGS.replace(r#""1m", "2h""#, r#""20s", "70s""#) + "[sms]\nrate = 4";
    let always = [
        file("tocsin.toml", &settings),
        event_file("Once", "", &(rule("rule", "'email'") + "on_unknown = 'fail'")),
        event_file(
            "Ordered",
            "order = { key = 'data.key', sequence = 'data.sequence' }",
            &rule("rule", "'email'"),
        ),
    ];
    let before =
        [event_file("Both", "", &(rule("mail", "'email'") + &rule("text", "'sms', 'inbox'")))];
    let after = [
        event_file("Both", "", &rule("letter", "'email'")),
        event_file("Email", "", &rule("rule", "'email'").replace("body = '", "body = 'new ")),
    ];
    [&before[..], &after[..]]
        .map(|files| Arc::new(catalog_with(&[&always[..], &features::files(), files].concat())))
});

pub struct Played {
    pub world: World,
    /// Bodies that a queue took or that HTTP accepted.
    pub accepted: Vec<String>,
    pub settled: bool,
    /// Of the group that each tenant has.
    pub members: Vec<String>,
    pub read: Vec<(String, Time)>,
    /// When everything was paused, if it was.
    pub paused: Option<Range<Time>>,
}

/// Odd seeds publish the types of [`features`], and even seeds the rest.
pub async fn play(seed: u64, removed: Option<Safeguard>) -> Played {
    let world = World::new(seed, CATALOGS[0].clone());
    let mut dice = fastrand::Rng::with_seed(!seed);
    let (kinds, members) = match seed % 2 {
        0 => (&KINDS[..], Vec::new()),
        _ => (&features::KINDS[..], features::make_groups(&world, &mut dice).await),
    };
    let (began, mut read) = (world.now(), Vec::new());
    world.run(SECOND * 2).await;
    {
        let mut state = world.state();
        state.removed = removed;
        state.chaos = [0.02, 0.05, 0.1, 0.15][dice.usize(..4)];
        state.behaviour = Box::new(behaviour(dice.fork()));
    }
    world.deploy(vec![CATALOGS[0].clone()]);

    let accepted = Arc::new(Mutex::new(Vec::new()));
    let (count, deploy_at) = (dice.usize(5..10), dice.usize(..12));
    let (pause_at, mut paused) = (dice.usize(..30), None);
    for index in 0..count {
        if index == pause_at {
            paused = Some(set_pause(&world, true).await);
        }
        if index == deploy_at {
            world.deploy(CATALOGS.to_vec());
        }
        for body in copies(index, kinds, began, &mut dice) {
            if dice.bool() {
                world.enqueue(&body);
                accepted.lock().unwrap().push(body);
            } else {
                world.spawn(post(world.clone(), body, accepted.clone()));
            }
        }
        world.run(SECOND * dice.u32(..3) * dice.u32(..8)).await;
        if dice.bool() {
            read.extend(features::read_an_alert(&world).await);
        }
    }
    if deploy_at < count {
        world.deploy(vec![CATALOGS[1].clone()]);
    }
    world.run(SECOND * dice.u32(30..150)).await;

    let paused = paused.map(|since| since..world.now());
    if paused.is_some() {
        set_pause(&world, false).await;
        world.run(SECOND * 20).await;
    }

    world.state().chaos = 0.0;
    let settled = settle(&world).await;
    let accepted = accepted.lock().unwrap().clone();
    Played { world, accepted, settled, members, read, paused }
}

/// An operator, who asks until they get an answer. Says when that was.
async fn set_pause(world: &World, is_paused: bool) -> Time {
    let ask = async |host: &Host| {
        let pauses = Pauses::new(&host.resources);
        let scope = PauseScope::EVERYTHING;
        if !is_paused {
            return pauses.resume(scope, "operator").await.is_ok();
        }
        let at = host.resources.clock.now();
        pauses
            .pause(Pause { scope, at, by: "operator".to_owned(), is_imposed: true, note: None })
            .await
            .is_ok()
    };
    while world.invoke(ask).await != Some(true) {}
    world.now()
}

/// One event, often more than once, and now and then in a form that must be refused.
fn copies(index: usize, kinds: &[&str], began: Time, dice: &mut fastrand::Rng) -> Vec<String> {
    let person = |name: String, dice: &mut fastrand::Rng| {
        let temper = ["fine", "fine", "flaky", "flaky", "dead", "reject"][dice.usize(..6)];
        json!({
            "id": name,
            "email": format!("{temper}-{name}@example.com"),
            "phone": format!("+1555000{:04}", dice.u32(..10_000)),
            "webhookUrl": format!("https://example.com/{temper}"),
        })
    };
    let (id, tenant) = (format!("e{}", index / 2), TENANTS[index % 2]);
    let kind = kinds[dice.usize(..kinds.len())];
    let to = match (kind, dice.u32(..40)) {
        ("Ordered", _) => json!({"id": "follower", "email": "flaky-follower@example.com"}),
        ("Email", 0) => {
            (0..110).map(|n| json!({"id": n, "email": format!("fine-{n}@example.com")})).collect()
        }
        (_, 1..8) => (0..3).map(|n| person(format!("p{n}"), dice)).collect(),
        _ => person("p".to_owned(), dice),
    };
    let padding = if dice.u32(..12) == 0 { "x".repeat(9000) } else { String::new() };
    let original = with(
        event(&id, kind, features::audience(kind).unwrap_or(to)),
        &[
            // In the past on every instance's clock, since a later time counts as the arrival.
            ("/time", json!((began - MINUTE + SECOND / 10 * index as u32).to_string())),
            ("/tenant", json!(tenant)),
            ("/data/text", json!(format!("{tenant} {id}"))),
            ("/data/key", json!("k")),
            ("/data/sequence", json!(index + dice.usize(..4))),
            ("/data/padding", json!(padding)),
        ],
    );
    let changed = |pointer, value: Value| with(original.clone(), &[(pointer, value)]).to_string();
    let mut copies = vec![original.to_string(); dice.usize(1..4)];
    match dice.u32(..12) {
        0 => copies.push(changed("/data/text", json!("a conflict"))),
        1 => copies.push(changed("/type", json!("Mistyped"))),
        2 => copies.push(format!("not JSON {index}")),
        _ => {}
    }
    dice.shuffle(&mut copies);
    copies
}

fn behaviour(mut dice: fastrand::Rng) -> impl FnMut(&Delivery) -> Reply {
    move |delivery| match delivery.to.expose() {
        to if to.contains("reject") => Reply::Rejected("no such mailbox".to_owned()),
        to if to.contains("dead") || (to.contains("flaky") && dice.bool()) => Reply::failed("down"),
        _ => Reply::Accepted(None),
    }
}

/// A publisher over HTTP, which tries again when it gets no answer.
async fn post(world: World, body: String, accepted: Arc<Mutex<Vec<String>>>) {
    for _ in 0..3 {
        let text = body.clone();
        let ingest = async move |host: &Host| {
            let arrival = Arrival::default();
            let input =
                Parser::new(&host.resources).parse(&text, &arrival, Age::WithinRetention).remove(0);
            let acceptance = Acceptor::new(&host.resources).accept(input).await.ok()?;
            Some(!matches!(acceptance, Acceptance::Refused(_)))
        };
        if let Some(was_accepted) = world.invoke(ingest).await.flatten() {
            accepted.lock().unwrap().extend(was_accepted.then_some(body));
            return;
        }
    }
}

/// False if the work never ends.
async fn settle(world: &World) -> bool {
    for _ in 0..120 {
        world.run(MINUTE).await;
        let mut exhausted = world.dead_letters();
        exhausted.retain(|l| {
            l.status() == DeadLetterStatus::Open
                && l.current_refusal().reason == DeadLetterReason::Exhausted
        });
        for letter in &mut exhausted {
            // One that is busy is still open next time.
            let _ = Replays::new(&world.host().resources)
                .replay(letter, "operator", Age::WithinRetention)
                .await;
        }
        // Between two runs of the scheduler, with nothing on its way that could make more work.
        for _ in 0..12 {
            if world.is_idle() {
                break;
            }
            world.run(SECOND * 5).await;
        }
        let is_finished = |record: &Record| {
            record.fan_out().is_none()
                && record.message.as_ref().is_none_or(|m| m.ended_at().is_some())
        };
        if exhausted.is_empty() && world.is_idle() && world.records().iter().all(|r| is_finished(r))
        {
            // The counters are folded by the next run.
            world.run(MINUTE + SECOND * 3).await;
            return true;
        }
    }
    false
}
