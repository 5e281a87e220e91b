//! Screens at 80×24, compared with those in `screens/`. Run with `UPDATE_EXPECT=1` to renew them.

use expect_test::expect_file;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::KeyCode::{
    self, Backspace, Down, End, Enter, Esc, Left, PageUp, Up,
};
use smolsoup::{Dialect, Soup, Split, Store, Transaction, value};

use super::Browser;
use crate::linking::{Staging, Unmatched};

struct Visit {
    store: Store,
    browser: Browser,
    terminal: Terminal<TestBackend>,
}

impl Visit {
    fn over(fill: impl FnOnce(&mut Transaction) -> anyhow::Result<()>) -> Self {
        let store = Store::options().draft(std::env::temp_dir().join("temporary.soup")).unwrap();
        let mut tx = store.write().unwrap();
        fill(&mut tx).unwrap();
        tx.commit().unwrap();
        let browser = Browser::new(store.clone(), None).unwrap();
        Self { store, browser, terminal: Terminal::new(TestBackend::new(80, 24)).unwrap() }
    }

    fn over_dishes() -> Self {
        Self::over(|tx| {
            let dishes: Soup = tx.soup("dishes")?;
            let json = include_bytes!("../../examples/dishes.json");
            let staging = Staging::new(tx, dishes, &[])?;
            tx.import_json(staging.input, &json[..], Split::Auto, Dialect::Plain)?;
            let links = ["base=dishes:name".parse()?, "goes_with=dishes:name".parse()?];
            staging.finish(tx, None, &links, Unmatched::Error)?;
            let menu =
                tx.add_loose(&value!({"name": "Monday", "starter": (dishes.reference(2))}))?;
            Ok(tx.set_root("menu", &menu)?)
        })
    }

    fn press(&mut self, keys: &[KeyCode]) -> &mut Self {
        for &key in keys {
            self.screen();
            self.browser.press(key.into());
        }
        self
    }

    /// Types `text`, in which a newline is Enter.
    fn enter(&mut self, text: &str) -> &mut Self {
        let key = |c| if c == '\n' { Enter } else { KeyCode::Char(c) };
        self.press(&text.chars().map(key).collect::<Vec<_>>())
    }

    fn screen(&mut self) -> String {
        let drawn = self.terminal.draw(|frame| self.browser.draw(frame)).unwrap();
        let rows = drawn.buffer.content.chunks(drawn.area.width.max(1).into());
        let text = rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>());
        text.map(|row| row.trim_end().to_string() + "\n").collect()
    }

    #[track_caller]
    fn shows(&mut self, phrase: &str) -> &mut Self {
        let screen = self.screen();
        assert!(screen.contains(phrase), "no {phrase:?} in:\n{screen}");
        self
    }
}

#[test]
fn enter_follows_a_reference_and_backspace_returns() {
    let mut visit = Visit::over_dishes();
    expect_file!["screens/start.txt"].assert_eq(&visit.screen());
    let before = visit.press(&[Down, Enter, Down, Down, Down, Down, Down]).screen();
    expect_file!["screens/followed.txt"].assert_eq(&visit.press(&[Enter]).screen());
    assert_eq!(visit.press(&[Backspace]).screen(), before);
}

#[test]
fn who_refers_to_this_leads_on_to_the_root() {
    let mut visit = Visit::over_dishes();
    expect_file!["screens/referrers.txt"].assert_eq(&visit.enter("g2\nw").screen());
    visit.press(&[Enter]).shows("Monday").enter("w").shows("kept alive by this chain");
    visit.press(&[Enter]).shows("menu → @1");
}

#[test]
fn the_page_map_opens_a_page_and_the_keys_are_listed() {
    let mut visit = Visit::over_dishes();
    visit
        .enter("p")
        .shows("█ live")
        .shows("dishes/1…")
        .press(&[Down, Enter])
        .shows("\"Vegetable stock\"");
    expect_file!["screens/keys.txt"].assert_eq(&visit.press(&[Esc, Esc]).enter("?").screen());
}

#[test]
fn a_filter_narrows_the_soup_and_follows_commits() {
    let mut visit = Visit::over_dishes();
    visit.enter("/name = Gazpacho\n").shows("double quotes");
    visit.enter("/minutes < 40 and tags has \"vegan\" and name != \"this and that\"\n");
    expect_file!["screens/filtered.txt"].assert_eq(&visit.press(&[Down]).screen());
    let mut tx = visit.store.write().unwrap();
    let dishes: Soup = tx.soup("dishes").unwrap();
    tx.set(dishes.reference(1), "minutes", &5).unwrap();
    tx.commit().unwrap();
    assert!(visit.browser.follow());
    visit.shows("4 entries where").press(&[Esc]).shows("Minestrone");
}

#[test]
fn a_wrong_name_is_explained_and_goes_nowhere() {
    let mut visit = Visit::over_dishes();
    let start = visit.screen();
    visit
        .enter("gdihses\n")
        .shows("Did you mean \"dishes\"?")
        .enter("g99\n")
        .shows("dishes/99 does not exist");
    assert_eq!(visit.press(&[Up]).screen(), start);
}

#[test]
fn a_commit_shows_by_itself_unless_the_browser_is_paused() {
    let mut visit = Visit::over_dishes();
    let mut tx = visit.store.write().unwrap();
    let dishes: Soup = tx.soup("dishes").unwrap();
    tx.remove(dishes.reference(1)).unwrap();
    tx.commit().unwrap();
    assert!(!visit.enter("r").shows("Staying at commit 1").browser.follow());
    assert!(visit.shows("celery").enter("r").browser.follow());
    assert!(!visit.shows("→ dishes/1 gone").browser.follow());
}

#[test]
fn long_soups_arrays_and_strings_can_be_read_to_their_ends() {
    let mut visit = Visit::over(|tx| {
        let soup: Soup = tx.soup("numbers")?;
        for n in 1..=5000 {
            tx.add(soup, &value!({"n": n}))?;
        }
        tx.add(soup, &value!({"text": ("la ".repeat(60) + "finis"), "list": (vec![7; 300])}))?;
        Ok(())
    });
    visit
        .press(&[End, Enter, Enter])
        .shows("finis")
        .press(&[Esc, Down, Enter, End])
        .shows("100 more elements");
    visit.press(&[Enter, End]).shows("299: 7").press(&[Left, Left]).shows("▸ list");
    visit.press(&[Left, PageUp, PageUp]).shows("numbers/4989");
}

#[test]
fn stored_escapes_are_shown_as_text() {
    let mut visit = Visit::over(|tx| {
        let soup: Soup = tx.soup("a\x1b[2J")?;
        Ok(tx.add(soup, &value!({"k\x1b[1m": "v\u{9b}31m\u{202e}"})).map(drop)?)
    });
    expect_file!["screens/escapes.txt"].assert_eq(&visit.screen());
}

#[test]
fn any_keys_at_any_size_leave_it_running() {
    let special =
        [Up, Down, Left, End, PageUp, Enter, Enter, Esc, Backspace, KeyCode::Tab, KeyCode::Home];
    let keys: Vec<_> = "lwpr?g/1".chars().map(KeyCode::Char).chain(special).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for mut visit in [Visit::over_dishes(), Visit::over(|_| Ok(()))] {
        for _ in 0..3000 {
            visit.terminal.backend_mut().resize(random.u16(0..90), random.u16(0..30));
            visit.press(&[*random.choice(&keys).unwrap()]);
        }
        visit.terminal.backend_mut().resize(80, 24);
        visit.press(&[Esc; 3]).shows("q quit");
    }
}

#[test]
fn a_sound_entry_of_a_damaged_page_can_be_opened() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("damaged.soup");
    let mut tx = Store::create(&path).unwrap().write().unwrap();
    let notes = tx.soup("notes").unwrap();
    for n in 1..=9000 {
        tx.add(notes, &format!("This is note number {n}.")).unwrap();
    }
    tx.commit().unwrap();
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[100_000] ^= 1;
    std::fs::write(&path, bytes).unwrap();

    let store = Store::open_read_only(path).unwrap();
    let browser = Browser::new(store.clone(), None).unwrap();
    let mut visit =
        Visit { store, browser, terminal: Terminal::new(TestBackend::new(80, 24)).unwrap() };
    visit.shows("note number 1.").enter("g6000\n").shows("note number 6000.");
}

#[test]
fn the_table_sorts_both_ways_keeps_the_filter_and_leads_to_an_entry() {
    let mut visit = Visit::over_dishes();
    expect_file!["screens/table.txt"].assert_eq(&visit.enter("tlss").screen());
    visit.enter("llll").shows("[ingredients]").press(&[Esc]);
    visit.enter("/minutes <= 10\nts").shows("where minutes <= 10").shows("[name ↑]");
    visit.press(&[Enter]).shows("dishes/7");
}

#[test]
fn the_schema_shows_what_the_entries_have() {
    Visit::over_dishes().enter("s").shows("reference to dishes").shows("no schema");
}
