//! `--nearest`, which orders by the distance from a vector.

use smolsoup::{Metric, Path};

use crate::condition::SoupQuery;

#[derive(clap::Args)]
pub struct Nearest {
    /// Order by the distance of the array of numbers here from --vector, nearest first
    #[arg(long, value_name = "PATH", requires = "vector", conflicts_with_all = ["order", "order-desc", "group"])]
    nearest: Option<Path>,
    /// The vector to be near, such as [0.6, 0.8]
    #[arg(long, value_name = "JSON", requires = "nearest", value_parser = vector)]
    vector: Option<Box<[f32]>>,
    /// How the distance is measured
    #[arg(long, value_enum, default_value_t, requires = "nearest")]
    metric: MetricName,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum MetricName {
    #[default]
    Cosine,
    Dot,
    Euclidean,
}

impl Nearest {
    pub fn path(&self) -> Option<&Path> {
        self.nearest.as_ref()
    }

    pub fn order<'v>(&self, query: SoupQuery<'v>) -> SoupQuery<'v> {
        let Some((path, vector)) = self.path().zip(self.vector.as_ref()) else { return query };
        let metric = match self.metric {
            MetricName::Cosine => Metric::Cosine,
            MetricName::Dot => Metric::Dot,
            MetricName::Euclidean => Metric::Euclidean,
        };
        query.nearest(path, vector, metric)
    }
}

fn vector(json: &str) -> smolsoup::Result<Box<[f32]>> {
    smolsoup::heap::Heap::from_json(json)?.root().decode()
}
