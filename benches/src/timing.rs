//! Clocks and medians.

use std::time::Instant;

use anyhow::Result;

/// What `work` gives, and how many seconds it took.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    let result = work()?;
    Ok((result, start.elapsed().as_secs_f64()))
}

pub fn median(samples: &mut [f64]) -> f64 {
    samples.sort_by(f64::total_cmp);
    (samples[(samples.len() - 1) / 2] + samples[samples.len() / 2]) / 2.0
}

/// The least sample that `share` of them do not exceed.
pub fn percentile(samples: &mut [f64], share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() as f64 * share).ceil() as usize - 1]
}

/// Each contender's median of `sample(run, contender)`.
///
/// The contenders take turns, and each run starts with another, so that a slow spell of the
/// machine or a predecessor's leftovers fall on all alike.
pub fn interleaved(
    runs: u64,
    contenders: usize,
    mut sample: impl FnMut(u64, usize) -> Result<f64>,
) -> Result<Vec<f64>> {
    let mut samples = vec![Vec::new(); contenders];
    for run in 0..runs {
        for turn in 0..contenders {
            let contender = (turn + run as usize) % contenders;
            samples[contender].push(sample(run, contender)?);
        }
    }
    Ok(samples.iter_mut().map(|samples| median(samples)).collect())
}
