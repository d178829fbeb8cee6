//! Which measurements are made, for how long, and what they found.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use crate::{
    cost::Bill,
    measure::{
        capacity::{self, Capacity, PEAK_RATE},
        group::{self, Group},
        start::{self, Start},
        warm::{self, Length, Warm},
        zips::{self, Size},
    },
    programs::{Program, Setup},
    workload::Workload,
};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Part {
    /// Cold starts
    Start,
    /// Cold starts over TLS
    Tls,
    /// CPU, time and memory at batch 10 and 100
    Warm,
    /// Capacity units and partition keys; with `warm`, the cost
    Units,
    /// The other workloads
    Variants,
    /// One event to 10,000 members, and one to 100,000
    Group,
    /// Zip sizes
    Zips,
}

#[derive(clap::Args)]
pub struct Plan {
    /// Run only these parts
    #[arg(long, value_delimiter = ',', value_name = "PARTS")]
    only: Vec<Part>,
    /// Measure Tocsin alone
    #[arg(long)]
    no_peers: bool,
    /// A tenth of the events: enough to see that it works, and too few to warm Node up
    #[arg(long)]
    quick: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Results {
    pub machine: String,
    pub quick: bool,
    pub start: BTreeMap<Program, Start>,
    pub start_over_tls: BTreeMap<Program, Start>,
    pub batch_10: BTreeMap<Program, Warm>,
    pub batch_100: BTreeMap<Program, Warm>,
    pub capacity: Option<Capacity>,
    pub dollars_per_million: Option<Bill>,
    pub dollars_per_idle_month: Option<Bill>,
    pub variants: Vec<Variant>,
    pub groups: Vec<Group>,
    pub zips: BTreeMap<&'static str, Size>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Variant {
    pub name: &'static str,
    pub warm: Warm,
    pub capacity: Capacity,
    pub dollars_per_million: Bill,
}

impl Plan {
    pub async fn run(&self, setup: &Setup) -> Result<Results> {
        let machine = setup.machine(!self.no_peers)?;
        let mut results = Results { machine, quick: self.quick, ..Results::default() };
        let starts = if self.quick { 3 } else { 11 };
        if self.begins(Part::Start) {
            let programs = self.with_peers(&[Program::Tocsin, Program::TocsinLarge]);
            results.start = start::measure(setup, &programs, false, starts).await?;
        }
        if self.begins(Part::Tls) {
            let programs = self.with_peers(&[Program::Tocsin]);
            results.start_over_tls = start::measure(setup, &programs, true, starts).await?;
        }
        if self.begins(Part::Warm) {
            results.batch_10 = self.compare(setup, Workload::REFERENCE).await?;
            results.batch_100 = self.compare(setup, Workload::HUNDREDS).await?;
        }
        if self.begins(Part::Units) {
            // One second of the peak rate, so that each key's units need no scaling.
            let events = self.events(PEAK_RATE as usize);
            let capacity = capacity::measure(setup, Workload::REFERENCE, events).await?;
            let bill = |warm| {
                Bill::per_million_events(&setup.template, &Workload::REFERENCE, warm, &capacity)
            };
            results.dollars_per_million = results.batch_10.get(&Program::Tocsin).map(bill);
            results.dollars_per_idle_month =
                Some(Bill::per_idle_month(&setup.template, &capacity.idle_minute));
            results.capacity = Some(capacity);
        }
        if self.begins(Part::Variants) {
            for workload in Workload::VARIANTS {
                results.variants.push(self.variant(setup, workload).await?);
            }
        }
        if self.begins(Part::Group) {
            for members in [10_000, 100_000] {
                results.groups.push(group::measure(setup, self.events(members)).await?);
            }
        }
        if self.begins(Part::Zips) {
            results.zips = zips::measure(setup)?;
        }
        Ok(results)
    }

    async fn compare(&self, setup: &Setup, workload: Workload) -> Result<BTreeMap<Program, Warm>> {
        let (slow, quick): (Vec<_>, Vec<_>) =
            self.with_peers(&[Program::Tocsin]).into_iter().partition(|it| *it == Program::Python);
        let length = match workload.batch {
            ..100 => self.length(3000, 1000),
            100.. => self.length(5000, 2000),
        };
        let mut figures = warm::measure(setup, &quick, workload, length).await?;
        // Python has no JIT compiler to warm. It runs apart, or Node would idle through its long
        // rounds, and be charged for collecting garbage meanwhile.
        figures.extend(warm::measure(setup, &slow, workload, self.length(100, 100)).await?);
        Ok(figures)
    }

    async fn variant(&self, setup: &Setup, workload: Workload) -> Result<Variant> {
        let length = self.length(workload.batch * 10, workload.batch * 20);
        let mut figures = warm::measure(setup, &[Program::Tocsin], workload, length).await?;
        let warm = figures.remove(&Program::Tocsin).expect("it was measured");
        let capacity = capacity::measure(setup, workload, self.events(2000)).await?;
        let bill = Bill::per_million_events(&setup.template, &workload, &warm, &capacity);
        Ok(Variant { name: workload.name, warm, capacity, dollars_per_million: bill })
    }

    fn begins(&self, part: Part) -> bool {
        let wanted = self.only.is_empty() || self.only.contains(&part);
        if let Some(value) = clap::ValueEnum::to_possible_value(&part).filter(|_| wanted) {
            eprintln!("Measuring: {}", value.get_name());
        }
        wanted
    }

    fn with_peers(&self, programs: &[Program]) -> Vec<Program> {
        [programs, if self.no_peers { &[] } else { &Program::PEERS }].concat()
    }

    fn length(&self, warm_up: usize, round: usize) -> Length {
        Length { warm_up: self.events(warm_up), round: self.events(round) }
    }

    fn events(&self, in_full: usize) -> usize {
        if self.quick { in_full / 10 } else { in_full }
    }
}
