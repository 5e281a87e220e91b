//! Measures smolsoup beside other embedded stores and a plain `Vec`, and alone at large sizes.
//!
//! Run `cargo run --release -p smolsoup-bench -- --help` for the options and the workloads.

mod answer;
mod bench;
mod catalog;
mod large;
mod lineup;
mod options;
mod page_cache;
mod person;
mod report;
mod stores;
mod tables;
mod timing;
mod workloads;

use anyhow::{Context, Result};
use clap::Parser;

use bench::Bench;
use options::Options;
use report::{Figure, Table};

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(job) = &options.job {
        return large::serve(job);
    }
    let figures = match &options.from {
        Some(path) => report::read_json_lines(path)?,
        None => measure(&options)?,
    };
    let table = Table::of(&figures);
    if options.markdown {
        print!("{}", table.to_markdown());
    } else if !options.json {
        print!("{}", table.to_text());
    }
    if let Some(path) = &options.chart {
        std::fs::write(path, report::chart(&table)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn measure(options: &Options) -> Result<Vec<Figure>> {
    let workloads = catalog::select(&options.only)?;
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build, so its times mean nothing. Pass --release.");
    }
    let bench = Bench::new(options.settings.clone())?;
    let mut figures = Vec::new();
    for workload in workloads {
        for figure in workload.run(&bench)? {
            if options.json {
                println!("{}", serde_json::to_string(&figure)?);
            }
            figures.push(figure);
        }
    }
    Ok(figures)
}
