//! The console's files are compiled in, and Cargo does not notice a new one by itself.

fn main() {
    println!("cargo::rerun-if-changed=console/public");
}
