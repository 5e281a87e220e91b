//! The figures by workload, each judged against its targets.

use super::figure::{Figure, Unit};
use super::targets::{Target, describe_share, targets};

const COLUMNS: [&str; 12] = [
    "smolsoup",
    "plain",
    "sqlcipher",
    "litestream",
    "lmdb",
    "redb",
    "sqlite",
    "fjall",
    "canopydb",
    "native-db",
    "serde_json",
    "vec",
];

/// They count where they ran, and a verdict does not wait for them.
const FURTHER_PEERS: [&str; 3] = ["fjall", "canopydb", "native-db"];

pub struct Table {
    rows: Vec<Row>,
}

/// A workload and one of its targets.
pub(super) struct Row {
    pub workload: String,
    pub unit: Unit,
    /// Each store's figure, in the order of [`COLUMNS`].
    values: [Option<f64>; COLUMNS.len()],
    target: Option<Target>,
}

impl Row {
    fn value_of(&self, store: &str) -> Option<f64> {
        self.values[COLUMNS.iter().position(|&column| column == store)?]
    }

    /// The best of the target's peers that ran, and our figure as a share of its figure.
    pub fn share(&self) -> Option<(&'static str, f64)> {
        let Target::Share(_, peers) = self.target? else { return None };
        let measured = peers.iter().filter_map(|&peer| Some((peer, self.value_of(peer)?)));
        let (peer, best) = measured.min_by(|a, b| a.1.total_cmp(&b.1))?;
        Some((peer, self.value_of("smolsoup")? / best))
    }

    /// `None` if there is no target, or the stores that ran cannot decide it.
    fn is_met(&self) -> Option<bool> {
        match self.target? {
            target @ Target::Share(_, peers) => {
                let is_met = target.is_met_by(self.share()?.1);
                let all_ran = peers
                    .iter()
                    .all(|peer| FURTHER_PEERS.contains(peer) || self.value_of(peer).is_some());
                (all_ran || !is_met).then_some(is_met)
            }
            target @ Target::AtMostOrLike(_, peer) => {
                let own = self.value_of("smolsoup")?;
                Some(target.is_met_by(own) || self.value_of(peer).is_some_and(|other| own <= other))
            }
            target => Some(target.is_met_by(self.value_of("smolsoup")?)),
        }
    }

    fn cells(&self) -> Vec<String> {
        let values = self.values.map(|value| value.map(|value| self.unit.show(value)));
        let ratio = self
            .share()
            .map(|(peer, share)| format!("{} ({peer})", describe_share(share, self.unit)));
        let target = self.target.map(|target| target.describe(self.unit));
        let verdict = self.is_met().map(|is_met| if is_met { "met" } else { "MISSED" }.into());
        let cells = [Some(self.workload.clone())].into_iter().chain(values);
        cells.chain([ratio, target, verdict]).map(Option::unwrap_or_default).collect()
    }
}

impl Table {
    /// Where a workload and store have several figures, the last counts.
    pub fn of(figures: &[Figure]) -> Self {
        let mut rows: Vec<Row> = Vec::new();
        for Figure { workload, unit, .. } in figures {
            if rows.iter().any(|row| row.workload == *workload) {
                continue;
            }
            let values = COLUMNS.map(|store| {
                let is_it =
                    |figure: &&Figure| figure.workload == *workload && figure.store == store;
                figures.iter().rfind(is_it).map(|figure| figure.value)
            });
            let row = |target| Row { workload: workload.clone(), unit: *unit, values, target };
            match &targets(workload)[..] {
                [] => rows.push(row(None)),
                targets => rows.extend(targets.iter().map(|&target| row(Some(target)))),
            }
        }
        Self { rows }
    }

    /// The first row of each.
    pub(super) fn workloads(&self) -> impl Iterator<Item = &Row> {
        self.rows.chunk_by(|a, b| a.workload == b.workload).map(|own| &own[0])
    }

    pub fn to_text(&self) -> String {
        let grid = Self::grid(self.rows.iter(), &["ratio", "target", "verdict"]);
        grid.iter().map(|cells| format!("{}\n", cells.join("  ").trim_end())).collect()
    }

    /// For the manual, which has no targets.
    pub fn to_markdown(&self) -> String {
        let mut grid = Self::grid(self.workloads(), &["ratio"]);
        let rule = grid[0].iter().map(|title| "-".repeat(title.chars().count())).collect();
        grid.insert(1, rule);
        grid.iter().map(|cells| format!("| {} |\n", cells.join(" | "))).collect()
    }

    /// The titles and the rows, padded to line up, without the columns that are empty.
    fn grid<'t>(rows: impl Iterator<Item = &'t Row>, last_titles: &[&str]) -> Vec<Vec<String>> {
        let titles = [&["workload"][..], &COLUMNS, last_titles].concat();
        let rows: Vec<_> = rows.map(Row::cells).collect();
        let mut grid = vec![Vec::new(); rows.len() + 1];
        for (column, title) in titles.into_iter().enumerate() {
            let cells = rows.iter().map(|row| row[column].as_str());
            let widest = cells.clone().map(|cell| cell.chars().count()).max().unwrap_or(0);
            if widest > 0 {
                let width = widest.max(title.len());
                for (line, cell) in grid.iter_mut().zip([title].into_iter().chain(cells)) {
                    line.push(format!("{cell:width$}"));
                }
            }
        }
        grid
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict on `scan`, whose target is four times as fast, for these seconds.
    fn verdict(seconds: &[f64]) -> Option<bool> {
        Table::of(&Figure::each("scan", COLUMNS, seconds.to_vec(), Unit::Seconds)).rows[0].is_met()
    }

    #[test]
    fn a_target_is_judged_against_the_best_peer() {
        assert_eq!(verdict(&[1.0, 9.0, 5.0, 9.0]), Some(true));
        assert_eq!(verdict(&[1.0, 9.0, 3.0, 9.0]), Some(false));
    }

    #[test]
    fn leaving_a_peer_out_cannot_meet_a_target() {
        assert_eq!(verdict(&[1.0, 9.0]), None);
        assert_eq!(verdict(&[1.0, 2.0]), Some(false));
    }
}
