use tempfile::TempDir;

use crate::outline::Outline;

/// Two windows of the outliner on one file.
struct Desk {
    copies: [Outline; 2],
    folder: TempDir,
}

impl Desk {
    /// The first copy has put items 2 and 4 under the top, and 3 under 2.
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("test.soup");
        let copies =
            ["left", "right"].map(|window| Outline::open(path.to_str().unwrap(), window).unwrap());
        let mut desk = Self { copies, folder };
        for line in ["add 1 Monday", "add 2 Minestrone", "add 1 Friday"] {
            desk.run(0, line);
        }
        desk
    }

    fn try_run(&mut self, copy: usize, line: &str) -> Result<String, String> {
        let mut out = Vec::new();
        crate::run(&self.copies[copy], line, &mut out).map_err(|error| error.to_string())?;
        Ok(String::from_utf8(out).unwrap())
    }

    fn run(&mut self, copy: usize, line: &str) -> String {
        self.try_run(copy, line).unwrap()
    }

    /// Attaches a file that is longer than a page to item 3, and gives its text.
    fn attach_long_file(&mut self) -> String {
        let text: String = (0..700_000).map(|line| format!("{line}\n")).collect();
        let path = self.folder.path().join("long.txt");
        std::fs::write(&path, &text).unwrap();
        self.run(0, &format!("attach 3 {}", path.display()));
        text
    }

    fn loose_objects_after_collecting(&self) -> u64 {
        let mut tx = self.copies[1].store().write().unwrap();
        tx.collect().unwrap();
        let count = tx.loose_count();
        tx.commit().map(|()| count).unwrap()
    }
}

#[test]
fn each_copy_undoes_and_redoes_its_own_changes() {
    let mut desk = Desk::new();
    desk.run(0, "delete 2");
    desk.run(1, "edit 4 Saturday night");
    desk.run(0, "undo");
    assert_eq!(
        desk.run(1, "show"),
        "1 Outline\n  2 Monday\n    3 Minestrone\n  4 Saturday night\n"
    );
    assert_eq!(
        desk.try_run(0, "undo").unwrap_err(),
        "this cannot be reverted: items/4 has changed since"
    );

    desk.run(1, "undo");
    (0..3).for_each(|_| _ = desk.run(0, "undo"));
    assert_eq!(desk.run(1, "show"), "1 Outline\n");
    assert_eq!(desk.try_run(0, "undo").unwrap_err(), "there is nothing to undo");
    (0..4).for_each(|_| _ = desk.run(0, "redo"));
    assert_eq!(desk.run(1, "show"), "1 Outline\n  4 Friday\n");
}

#[test]
fn an_undo_brings_back_an_attachment_after_a_collection() {
    let mut desk = Desk::new();
    let text = desk.attach_long_file();
    desk.run(0, "delete 2");
    assert_eq!(desk.loose_objects_after_collecting(), 2);
    desk.run(0, "undo");
    assert!(desk.run(1, "cat 3 long.txt") == text);
}

#[test]
fn a_shared_attachment_is_stored_once_and_goes_with_its_last_item_and_the_undo_histories() {
    let mut desk = Desk::new();
    let text = desk.attach_long_file();
    desk.run(1, "share 3 4 long.txt");
    desk.run(0, "delete 3");
    assert_eq!(desk.loose_objects_after_collecting(), 2);
    assert!(desk.run(0, "cat 4 long.txt") == text);

    desk.run(0, "delete 4");
    let mut tx = desk.copies[0].store().write().unwrap();
    ["left", "right"]
        .into_iter()
        .try_for_each(|window| tx.clear_undo(window))
        .and_then(|()| tx.commit())
        .unwrap();
    assert_eq!(desk.loose_objects_after_collecting(), 0);
}

#[test]
fn a_saved_outline_is_restored_by_any_copy() {
    let mut desk = Desk::new();
    let saved = desk.run(0, "show");
    desk.run(0, "save plan");
    desk.run(0, "delete 2");
    desk.run(1, "restore plan");
    assert_eq!(desk.run(0, "show"), saved);
}

#[test]
fn a_command_that_fails_changes_nothing() {
    let mut desk = Desk::new();
    let before = desk.run(0, "show");
    assert_eq!(desk.try_run(0, "add 9 Lost").unwrap_err(), "items/9 does not exist");
    assert_eq!(desk.try_run(0, "add 5 Under itself").unwrap_err(), "items/5 does not exist");
    assert_eq!(desk.try_run(0, "delete 1").unwrap_err(), "the top item has to stay");
    assert_eq!(desk.run(0, "show"), before);
    desk.run(0, "undo");
    assert!(!desk.run(0, "show").contains("Friday"));
}

#[test]
fn in_the_tour_two_files_are_edited_apart_and_come_together() {
    let mut out = Vec::new();
    crate::tour(&mut out).unwrap();
    let out = String::from_utf8(out).unwrap();
    let merged = "1 Outline\n  4 Friday\n    2 Monday\n      3 Thick leek soup with bread [stock.txt, 38 bytes]\n";
    assert!(out.contains(&format!("phone> show\n{merged}      5 Salad\n  6 Sunday\n")), "{out}");
    assert!(out.contains("Cycle in items/4 parent") && out.contains("undid: add\n"), "{out}");
    assert!(out.ends_with(&format!("laptop> show\n{merged}  5 Sunday\n")), "{out}");
}
