//! Computes with the best backend that this machine can run, or with the one that is named.

use backends::{Square, Values};
use cuda_platform::plugin::Search;

fn main() -> cuda_platform::Result<()> {
    // SAFETY: the folder is installed with the program, and holds only our plugins.
    let plugins = unsafe { Search::new("square-backends").load::<Square>() }?;
    plugins.skipped().iter().for_each(|skipped| println!("skipped {skipped}"));
    plugins.list().iter().for_each(|plugin| println!("found {plugin}"));
    let mut backend = match std::env::args().nth(1) {
        Some(name) => plugins.create(&name)?,
        None => plugins.create_at(0)?,
    };
    let mut values: Vec<f32> = (1..=1000).map(|i| i as f32).collect();
    backend.call(&mut Values::new(&mut values))?;
    let sum: f64 = values.into_iter().map(f64::from).sum();
    println!("{}: the first 1000 squares add up to {sum}", backend.name());
    Ok(())
}
