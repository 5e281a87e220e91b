//! The ratios as bars on a logarithmic axis, so that a loss is as long as a win of the same factor.

use std::fmt::Write;

use anyhow::{Result, ensure};

use super::table::{Row, Table};
use super::targets::describe_share;

const WIDTH: f64 = 920.0;
const PLOT_LEFT: f64 = 200.0;
const PLOT_RIGHT: f64 = 600.0;
const PLOT_TOP: f64 = 84.0;
const ROW_HEIGHT: f64 = 22.0;

/// Blue and orange, which colour-blind readers can tell apart too.
const STYLE: &str = "text{font:13px sans-serif;fill:#222}.title{font-size:16px;font-weight:bold}\
    .note{fill:#555}.end{text-anchor:end}.middle{text-anchor:middle}.win{fill:#2b6cb0}\
    .loss{fill:#dd6b20}.grid{stroke:#ddd}.even{stroke:#555}";

/// Lengths are in doublings of smolsoup's advantage.
struct Bar<'t> {
    row: &'t Row,
    peer: &'static str,
    share: f64,
    length: f64,
}

impl<'t> Bar<'t> {
    fn of(row: &'t Row) -> Option<Self> {
        row.share().map(|(peer, share)| Self { row, peer, share, length: -share.log2() })
    }

    fn draw(&self, svg: &mut String, top: f64, x: impl Fn(f64) -> f64) -> std::fmt::Result {
        let left = x(self.length.min(0.0));
        let width = (x(self.length) - x(0.0)).abs();
        let class = if self.length >= 0.0 { "win" } else { "loss" };
        let y = top + 4.0;
        writeln!(
            svg,
            r#"<rect class="{class}" x="{left:.1}" y="{y}" width="{width:.1}" height="14"/>"#
        )?;
        let result = format!("{} ({})", describe_share(self.share, self.row.unit), self.peer);
        text(svg, "end", PLOT_LEFT - 12.0, top + 15.0, &self.row.workload)?;
        text(svg, "result", PLOT_RIGHT + 12.0, top + 15.0, &result)
    }
}

/// An SVG image with a bar for each workload that a peer ran too.
pub fn chart(table: &Table) -> Result<String> {
    let bars: Vec<_> = table.workloads().filter_map(Bar::of).collect();
    ensure!(!bars.is_empty(), "there is nothing to chart: no workload ran on smolsoup and a peer");
    let ends = || bars.iter().map(|bar| bar.length);
    let least = ends().fold(-1.0, f64::min).floor();
    let most = ends().fold(1.0, f64::max).ceil();
    let x = |doublings| PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * (doublings - least) / (most - least);
    let bottom = PLOT_TOP + ROW_HEIGHT * bars.len() as f64;

    let mut svg = String::new();
    let height = bottom + 30.0;
    writeln!(svg, r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}">"#)?;
    writeln!(svg, r#"<style>{STYLE}</style><rect width="100%" height="100%" fill="white"/>"#)?;
    text(&mut svg, "title", 16.0, 26.0, "smolsoup against the best peer in each workload")?;
    text(&mut svg, "note", 16.0, 46.0, "The scale is logarithmic.")?;
    text(&mut svg, "loss end", x(0.0) - 8.0, PLOT_TOP - 10.0, "← worse")?;
    text(&mut svg, "win", x(0.0) + 8.0, PLOT_TOP - 10.0, "better →")?;
    for doublings in least as i32..=most as i32 {
        let x = x(doublings.into());
        let class = if doublings == 0 { "even" } else { "grid" };
        line(&mut svg, class, x, PLOT_TOP - 4.0, bottom)?;
        text(&mut svg, "note middle", x, bottom + 18.0, &format!("{}×", 1_u64 << doublings.abs()))?;
    }
    for (index, bar) in bars.iter().enumerate() {
        bar.draw(&mut svg, PLOT_TOP + ROW_HEIGHT * index as f64, x)?;
    }
    Ok(svg + "</svg>\n")
}

fn line(svg: &mut String, class: &str, x: f64, top: f64, bottom: f64) -> std::fmt::Result {
    writeln!(svg, r#"<path class="{class}" d="M{x:.1} {top}V{bottom}"/>"#)
}

fn text(svg: &mut String, class: &str, x: f64, y: f64, words: &str) -> std::fmt::Result {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    writeln!(svg, r#"<text class="{class}" x="{x:.1}" y="{y}">{words}</text>"#)
}
