//! The measurements. Each answers plain figures, which `report` compares and prints.

pub mod capacity;
pub mod group;
pub mod start;
pub mod warm;
pub mod zips;

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}
