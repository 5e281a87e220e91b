use smolsoup::Store;
use tempfile::TempDir;

/// A folder to run commands in. Each command opens the store afresh.
struct Desk(TempDir);

impl Desk {
    /// Items 2 and 4 under the top, and 3 under 2.
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        for command in ["add 1 Monday", "add 2 Minestrone", "add 1 Friday"] {
            desk.run(command);
        }
        desk
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    fn try_run(&self, command: &[&str]) -> Result<String, String> {
        let mut out = Vec::new();
        crate::run(&self.path("test.soup"), command, &mut out)
            .map_err(|error| error.to_string())?;
        Ok(String::from_utf8(out).unwrap())
    }

    fn run(&self, command: &str) -> String {
        self.try_run(&command.split(' ').collect::<Vec<_>>()).unwrap()
    }

    /// Attaches a file that is longer than a page to item 3, and gives its text.
    fn attach_long_file(&self) -> String {
        let text: String = (0..700_000).map(|line| format!("{line}\n")).collect();
        std::fs::write(self.path("long.txt"), &text).unwrap();
        self.try_run(&["attach", "3", &self.path("long.txt")]).unwrap();
        text
    }

    fn loose_objects_after_collecting(&self) -> u64 {
        let mut tx = Store::open(self.path("test.soup")).unwrap().write().unwrap();
        tx.collect().unwrap();
        tx.loose_count()
    }
}

#[test]
fn an_edit_and_a_delete_are_undone_after_reopening() {
    let desk = Desk::new();
    desk.run("edit 3 Borscht");
    desk.run("delete 2");
    assert_eq!(desk.run("show"), "1 Outline\n  4 Friday\n");

    assert_eq!(desk.run("undo"), "undid: delete 2\n");
    assert_eq!(desk.run("show"), "1 Outline\n  2 Monday\n    3 Borscht\n  4 Friday\n");
    assert_eq!(desk.run("undo"), "undid: edit 3\n");
    assert_eq!(desk.run("show"), "1 Outline\n  2 Monday\n    3 Minestrone\n  4 Friday\n");

    (0..3).for_each(|_| _ = desk.run("undo"));
    assert_eq!(desk.run("show"), "1 Outline\n");
    assert_eq!(desk.try_run(&["undo"]).unwrap_err(), "there is nothing to undo");
}

#[test]
fn the_undo_log_keeps_a_deleted_items_attachment() {
    let desk = Desk::new();
    let text = desk.attach_long_file();
    desk.run("delete 2");
    assert_eq!(desk.loose_objects_after_collecting(), 2);
    desk.run("undo");
    assert!(desk.run("cat 3 long.txt") == text);
}

#[test]
fn a_shared_attachment_is_stored_once_and_goes_with_its_last_item() {
    let desk = Desk::new();
    let text = desk.attach_long_file();
    desk.run("share 3 long.txt 4");
    assert_eq!(desk.loose_objects_after_collecting(), 2);

    desk.run("delete 3");
    desk.run("forget");
    assert!(desk.run("cat 4 long.txt") == text);

    desk.run("delete 4");
    desk.run("forget");
    assert_eq!(desk.loose_objects_after_collecting(), 0);
}

#[test]
fn a_command_that_fails_changes_nothing() {
    let desk = Desk::new();
    let before = desk.run("show");
    assert_eq!(desk.try_run(&["add", "9", "Lost"]).unwrap_err(), "items/9 does not exist");
    assert_eq!(desk.try_run(&["delete", "1"]).unwrap_err(), "the top item has to stay");
    assert_eq!(desk.run("show"), before);
    assert_eq!(desk.run("undo"), "undid: add \"Friday\"\n");
}

#[test]
fn an_item_cannot_be_added_to_itself() {
    let desk = Desk::new();
    assert_eq!(desk.try_run(&["add", "5", "Loop"]).unwrap_err(), "items/5 does not exist");
}

#[test]
fn the_tour_ends_with_the_attachment_that_it_brought_back() {
    let mut out = Vec::new();
    crate::tour(&mut out).unwrap();
    assert!(out.ends_with(b"cat 3 stock.txt\nSimmer leeks and carrots for an hour.\n"));
}
