//! The results as Markdown, with the targets last, where a terminal leaves them in view.

mod table;
pub mod targets;

use table::Table;
use targets::Target;

use crate::{cost::Bill, measure::warm::Warm, programs::Program, run::Results};

pub fn markdown(results: &Results, targets: &[Target]) -> String {
    let caveat = if results.quick { " A quick run: do not rely on its figures." } else { "" };
    let tables = [starts, warm, functions, workloads, groups, keys, per_million, idle, zips];
    let tables: String = tables.iter().map(|table| table(results).to_string()).collect();
    format!("Measured on {}.{caveat}\n{tables}{}", results.machine, verdicts(targets))
}

fn verdicts(targets: &[Target]) -> Table {
    let mut table = Table::new("Targets", &["Measure", "Tocsin", "At most", "Which is", "Result"]);
    for Target { measure, rule, tocsin, limit, met } in targets {
        let verdict = if *met { "met" } else { "**missed**" };
        table.add(measure, [figure(*tocsin), figure(*limit), rule.clone(), verdict.to_owned()]);
    }
    table
}

fn starts(results: &Results) -> Table {
    let header = ["Program", "Ready (ms)", "First batch done (ms)", "CPU until then (ms)"];
    let mut table = Table::new("Cold start", &header);
    for (starts, how) in [(&results.start, ""), (&results.start_over_tls, ", over TLS")] {
        for (program, start) in starts {
            let cells = [start.ready_ms, start.first_batch_ms, start.cpu_ms];
            table.add(&format!("{}{how}", program.name()), cells.map(figure));
        }
    }
    table
}

fn warm(results: &Results) -> Table {
    let header = ["Program", "CPU per event (ms)", "Batch time (ms)", "Peak memory (MB)"];
    let mut table = Table::new("Warm", &header);
    for (figures, batch) in [(&results.batch_10, 10), (&results.batch_100, 100)] {
        for (program, warm) in figures {
            let cells = [warm.cpu_ms(), warm.batch_ms(), warm.peak_memory_mb()];
            table.add(&format!("{}, batch {batch}", program.name()), cells.map(figure));
        }
    }
    table
}

fn functions(results: &Results) -> Table {
    let header = ["Function", "CPU per event (ms)", "Invocation (ms)", "Peak memory (MB)"];
    let mut table = Table::new("Tocsin's functions", &header);
    for (figures, batch) in [(&results.batch_10, 10), (&results.batch_100, 100)] {
        for (name, it) in figures.get(&Program::Tocsin).iter().flat_map(|warm| &warm.functions) {
            let cells = [it.cpu_ms, it.median_invocation_ms, it.peak_memory_mb];
            table.add(&format!("{name}, batch {batch}"), cells.map(figure));
        }
    }
    table
}

fn workloads(results: &Results) -> Table {
    let header =
        ["Workload", "CPU (ms)", "Table calls", "Read units", "Write units", "Of those, the fold"];
    let mut table = Table::new("Per event, by workload", &header);
    let reference = results.batch_10.get(&Program::Tocsin);
    let reference = results.capacity.as_ref().map(|capacity| ("Reference", reference, capacity));
    let variants = results.variants.iter().map(|it| (it.name, Some(&it.warm), &it.capacity));
    for (name, warm, units) in reference.into_iter().chain(variants) {
        let timed = [warm.map(Warm::cpu_ms), warm.map(|warm| warm.table_calls)];
        let timed = timed.map(|value| value.map(figure).unwrap_or_default());
        let counted = [units.read_units, units.write_units, units.fold_write_units];
        table.add(name, timed.into_iter().chain(counted.map(hundredths)));
    }
    table
}

fn groups(results: &Results) -> Table {
    let header = [
        "Members",
        "Seconds",
        "Of those, the table",
        "CPU per member (ms)",
        "Table calls per member",
        "Largest function (MB)",
    ];
    let mut table = Table::new("One event to a group", &header);
    for group in &results.groups {
        let each = &group.per_member;
        let cells = [
            group.seconds,
            group.table_seconds,
            each.cpu_ms(),
            each.table_calls,
            each.peak_memory_mb(),
        ];
        table.add(&group.members.to_string(), cells.map(figure));
    }
    table
}

fn keys(results: &Results) -> Table {
    let header = ["Where", "Write units per event", "Keys", "Hottest key", "Its write units/s"];
    let mut table = Table::new("Partition keys at 10,000 events/s", &header);
    for place in results.capacity.iter().flat_map(|capacity| &capacity.places) {
        let name = place.index.as_ref().map_or("Table".to_owned(), |name| format!("Index {name}"));
        let (keys, hottest) =
            (place.partition_keys.to_string(), format!("`{}`", place.hottest_key));
        table
            .add(&name, [hundredths(place.write_units), keys, hottest, figure(place.hottest_rate)]);
    }
    table
}

fn per_million(results: &Results) -> Table {
    let reference = results.dollars_per_million.iter().map(|bill| ("Reference", bill));
    let variants = results.variants.iter().map(|it| (it.name, &it.dollars_per_million));
    bills("Dollars per million events", reference.chain(variants).collect())
}

fn idle(results: &Results) -> Table {
    let month = results.dollars_per_idle_month.iter().map(|bill| ("No events", bill));
    bills("Dollars per idle month", month.collect())
}

fn bills(title: &'static str, bills: Vec<(&str, &Bill)>) -> Table {
    let items = bills.iter().take(1).flat_map(|(_, bill)| &bill.0).map(|(what, _)| *what);
    let header: Vec<_> = ["Workload"].into_iter().chain(items).chain(["Total"]).collect();
    let mut table = Table::new(title, &header);
    for (name, bill) in bills {
        let dollars = bill.0.iter().map(|(_, dollars)| *dollars).chain([bill.total()]);
        table.add(name, dollars.map(hundredths));
    }
    table
}

fn zips(results: &Results) -> Table {
    let mut table = Table::new("Sizes", &["Function", "Binary (MB)", "Zip with catalog (MB)"]);
    for (function, size) in &results.zips {
        table.add(function, [size.binary_mb, size.zip_mb].map(figure));
    }
    table
}

/// To three significant digits or so.
fn figure(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].iter().filter(|&&bound| value < bound).count();
    format!("{value:.decimals$}")
}

fn hundredths(value: f64) -> String {
    format!("{value:.2}")
}
