//! Progress bars on standard error. They show only on a terminal, and vanish when dropped.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar for reading an input, whose length may not be known.
pub fn of_bytes(doing: &'static str, total: Option<u64>) -> ProgressBar {
    let template = match total {
        Some(_) => "{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left",
        None => "{msg} {bytes}, {bytes_per_sec}",
    };
    bar(doing, total, template)
}

/// A callback for the library, which takes the work done and its total.
pub fn of_steps(doing: &'static str) -> impl FnMut(u64, u64) {
    let bar = bar(doing, None, "{msg} {wide_bar} {percent}%, {eta} left");
    move |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    }
}

fn bar(doing: &'static str, total: Option<u64>, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear)
}
