//! Questions about a real graph, Debian's packages, beside SQLite with its best indexes and FTS5.

mod list;
mod ours;
mod sqlite;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use self::list::List;
use self::ours::Ours;
use self::sqlite::Sqlite;
use crate::bench::Bench;
use crate::report::{Figure, Unit};
use crate::timing::{interleaved, median, timed};

const STORES: [&str; 2] = ["smolsoup", "sqlite"];
/// Each run asks every question this often.
const REPEATS: u64 = 7;
const MAINTAINER: &str = "Debian Python Team <team+python@tracker.debian.org>";
const TEXT_BYTES: usize = 8000;
const TEXT_COUNT: usize = 1000;

const SEARCHES: [&str; 20] = [
    "library",
    "text editor",
    "python module",
    "game",
    "web server",
    "font",
    "development files",
    "\"command line\"",
    "image viewer",
    "audio player",
    "kernel",
    "perl interface",
    "compil*",
    "\"window manager\"",
    "gnome shell extension",
    "documentation",
    "rust crate",
    "pdf",
    "network monitor*",
    "database client",
];

#[derive(Clone, Copy)]
enum Question {
    Below(&'static str),
    Above(&'static str),
    NeedsOneBy(&'static str),
    SizeBySection,
    InSections([&'static str; 2]),
}

const QUESTIONS: [(&str, Question); 5] = [
    ("gnome-needs", Question::Below("gnome")),
    ("needs-libssl3", Question::Above("libssl3")),
    ("needs-maintainer", Question::NeedsOneBy(MAINTAINER)),
    ("size-by-section", Question::SizeBySection),
    ("rust-or-golang", Question::InSections(["rust", "golang"])),
];

/// Ids in any order, or each section with its total.
#[derive(Debug, PartialEq)]
enum Answer {
    Ids(Vec<u64>),
    Totals(Vec<(String, u64)>),
}

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let Some(path) = &bench.packages else {
        eprintln!("skipping the packages: --packages does not name their list");
        return Ok(Vec::new());
    };
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let list = List::parse(&text);
    let folder = bench.folder()?;
    let ours = Ours::load(folder.path(), &list)?;
    let sqlite = Sqlite::load(folder.path(), &list)?;
    let mut figures = vec![Figure::ours("package-count", list.packages.len() as f64, Unit::Count)];
    for (name, question) in QUESTIONS {
        let ask = |store| if store == 0 { ours.ask(question) } else { sqlite.ask(question) };
        let [own, other] = [ask(0)?, ask(1)?].map(|mut answer| {
            if let Answer::Ids(ids) = &mut answer {
                ids.sort_unstable();
            }
            answer
        });
        ensure!(
            own == other && own != Answer::Ids(Vec::new()),
            "the answers to {name} differ, or are empty"
        );
        let times = interleaved(bench.runs * REPEATS, 2, |_, store| Ok(timed(|| ask(store))?.1))?;
        figures.extend(Figure::each(
            &format!("packages/{name}"),
            STORES,
            times,
            Unit::Microseconds,
        ));
    }
    figures.extend(searches(bench, &ours, &sqlite)?);
    let texts = texts(&list);
    let mut written = [
        written_by(&texts, |name, text| ours.add(name, text))?,
        written_by(&texts, |name, text| sqlite.add(name, text))?,
    ];
    let means = written.iter().map(|bytes| bytes.iter().sum::<f64>() / TEXT_COUNT as f64).collect();
    figures.extend(Figure::each("text-written/mean", STORES, means, Unit::Kibibytes));
    figures.extend(Figure::each(
        "text-written/median",
        STORES,
        written.iter_mut().map(|bytes| median(bytes)).collect(),
        Unit::Kibibytes,
    ));
    Ok(figures)
}

fn searches(bench: &Bench, ours: &Ours, sqlite: &Sqlite) -> Result<Vec<Figure>> {
    let mut fewest_shared = 10;
    let mut totals = vec![0.0; 2];
    let mut worst = 0.0_f64;
    for text in SEARCHES {
        let search = |way| if way == 0 { ours.search(text) } else { sqlite.search(text, way - 1) };
        let own = search(0)?;
        let other = search(1)?;
        ensure!(own.len() == 10, "fewer than ten packages have {text}");
        fewest_shared = fewest_shared.min(own.iter().filter(|id| other.contains(id)).count());
        let times = interleaved(bench.runs * REPEATS, 3, |_, way| Ok(timed(|| search(way))?.1))?;
        let own = times[0];
        let other = times[1].min(times[2]);
        (totals[0], totals[1], worst) =
            (totals[0] + own / 20.0, totals[1] + other / 20.0, worst.max(own / other));
    }
    let mut figures = Figure::each("search", STORES, totals, Unit::Microseconds);
    figures.push(Figure::ours("search-worst", worst, Unit::Ratio));
    figures.push(Figure::ours("search-shared", fewest_shared as f64, Unit::Count));
    Ok(figures)
}

/// Each is random descriptions, one after another.
fn texts(list: &List) -> Vec<String> {
    let mut rng = Rng::with_seed(1);
    let text = |_| {
        let mut text = String::new();
        while text.len() < TEXT_BYTES {
            text += &list.packages[rng.usize(..list.packages.len())].description;
            text.push('\n');
        }
        text
    };
    (0..TEXT_COUNT).map(text).collect()
}

/// The bytes that each commit hands to the kernel, by the kernel's count.
fn written_by(texts: &[String], commit: impl Fn(&str, &str) -> Result<()>) -> Result<Vec<f64>> {
    let so_far = || {
        let counts = std::fs::read_to_string("/proc/self/io")?;
        counts
            .lines()
            .find_map(|line| line.strip_prefix("wchar: ")?.parse::<f64>().ok())
            .context("the kernel counts no writes")
    };
    let one = |(number, text): (usize, &String)| {
        let before = so_far()?;
        commit(&format!("new {number}"), text)?;
        Ok(so_far()? - before)
    };
    texts.iter().enumerate().map(one).collect()
}
