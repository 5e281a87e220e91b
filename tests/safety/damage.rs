//! A flipped bit or a zeroed block gives right values or errors, and `salvage` saves the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use smolsoup::inspect::{PageInfo, Salvaged};
use smolsoup::{CopyOptions, Error, Key, Ref, Soup, StorageError, Store};

use crate::contents::{Contents, contents, object};
use crate::exercise::add_packed_records;
use crate::fixtures::{Site, assert_sound, fill, key};
use crate::specimen::{PAGE_BYTES, fill_specimen};

const BLOCK_BYTES: usize = 4096;
const SLOTS: Range<usize> = BLOCK_BYTES..3 * BLOCK_BYTES;

/// A closed store, and all that it held.
struct Patient {
    site: Site,
    bytes: Vec<u8>,
    commit: u64,
    contents: Contents,
    objects: BTreeMap<Ref, String>,
    pages: Vec<PageInfo>,
    soups: Vec<Soup>,
}

impl Patient {
    fn of(site: Site) -> Self {
        let snapshot = site.open().read().unwrap();
        let contents = contents(&snapshot).unwrap();
        let reference =
            |name: &str| Some(snapshot.entry(name.parse::<Ref>().ok()?).unwrap().reference());
        let objects =
            contents.iter().filter_map(|(name, text)| Some((reference(name)?, text.clone())));
        let bytes = site.bytes();
        let commit = snapshot.commit_number();
        let pages = snapshot.pages();
        Self {
            site,
            bytes,
            commit,
            objects: objects.collect(),
            contents,
            pages,
            soups: snapshot.soups().collect(),
        }
    }

    fn specimen(key: Option<Key>) -> Self {
        let site = Site::with_page_size(PAGE_BYTES).with_key(key);
        fill_specimen(&site.open()).unwrap();
        add_packed_records(&site.open()).unwrap();
        Self::of(site)
    }

    fn damage(&self, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.bytes.clone();
        change(&mut bytes);
        std::fs::remove_file(&self.site.path).unwrap();
        std::fs::write(&self.site.path, bytes).unwrap();
    }

    /// The objects that cannot be read, or `None` if the store does not open.
    fn unreadable(&self) -> Option<BTreeSet<Ref>> {
        use StorageError::{CutShort, Damaged, NewerFormat, NotAStore};
        let store = match self.site.options.open_read_only(&self.site.path) {
            Ok(store) => store,
            Err(Error::Storage(
                Damaged { .. } | NotAStore { .. } | NewerFormat { .. } | CutShort { .. },
            )) => return None,
            Err(Error::DamagedPage { page, .. }) if page.contains("the catalog") => return None,
            Err(other) => panic!("{other}"),
        };
        let snapshot = store.read().unwrap();
        let mut unreadable = BTreeSet::new();
        assert_eq!(snapshot.commit_number(), self.commit);
        let problems = store.check().unwrap().problems;
        for (&name, text) in &self.objects {
            match object(&snapshot, name, &mut Vec::new()) {
                Ok(found) => assert_eq!(found, *text),
                Err(Error::DamagedPage { .. }) => {
                    assert!(problems.iter().any(|problem| problem.affects(name)), "{name}");
                    unreadable.insert(name);
                }
                Err(other) => panic!("{other}"),
            }
        }
        match contents(&snapshot) {
            Ok(found) => assert!(found == self.contents),
            Err(error) => {
                assert!(matches!(error, Error::DamagedPage { .. }) && !problems.is_empty())
            }
        }
        Some(unreadable)
    }

    /// The report, and the objects that are gone. It must name those and any that have changed.
    fn salvage(&self) -> (Salvaged, BTreeSet<Ref>) {
        let output = self.site.path.with_extension("saved");
        let salvage = CopyOptions::new().files(self.site.options.clone());
        let report = salvage.overwrite(true).salvage(&self.site.path, &output).unwrap();
        let store = self.site.options.open_read_only(&output).unwrap();
        assert_sound(&store);
        let snapshot = store.read().unwrap();
        let mut gone = BTreeSet::new();
        for (&name, text) in &self.objects {
            let found = object(&snapshot, name, &mut Vec::new()).ok();
            gone.extend(found.is_none().then_some(name));
            // Soups whose names are lost have others, which their references print.
            let found = found.map(|found| {
                self.soups.iter().fold(found, |found, &soup| {
                    let now = snapshot.soups().find(|&now| now == soup).unwrap_or(soup);
                    found.replace(&format!("\"{}/", now.name()), &format!("\"{}/", soup.name()))
                })
            });
            let mut listed = report.losses.iter().chain(&report.doubts);
            assert!(
                found.as_ref() == Some(text) || listed.any(|problem| problem.affects(name)),
                "{name}: {report:#?}"
            );
        }
        assert!(!report.is_complete() || contents(&snapshot).unwrap() == self.contents);
        (report, gone)
    }

    /// Whatever could still be read must be saved, though its references to what is lost are cut.
    fn examine(&self) {
        let (unreadable, (report, gone)) = (self.unreadable(), self.salvage());
        assert!(unreadable.is_none_or(|unreadable| gone.is_subset(&unreadable)));
        let largest_page =
            self.pages.iter().filter(|page| page.ids.is_some()).map(|page| page.entries);
        assert!(self.objects.len() as u64 <= report.objects + largest_page.max().unwrap());
    }
}

#[test]
fn any_zeroed_block_is_harmless_or_reported_and_costs_at_most_a_page() {
    for patient in [None, key()].map(Patient::specimen) {
        for start in (0..patient.bytes.len()).step_by(BLOCK_BYTES) {
            patient.damage(|bytes| bytes[start..start + BLOCK_BYTES].fill(0));
            patient.examine();
        }
    }
}

fn flip_bits(key: Option<Key>, stride: usize, salvage_stride: usize) {
    let patient = Patient::specimen(key);
    // Zeros are nearly all free space.
    let places = (0..patient.bytes.len()).filter(|&at| patient.bytes[at] != 0 || at % 16 == 0);
    for (count, at) in places.step_by(stride).enumerate() {
        patient.damage(|bytes| bytes[at] ^= 1 << (count % 8));
        if count % salvage_stride == 0 { patient.examine() } else { drop(patient.unreadable()) }
    }
}

#[test]
fn a_flipped_bit_is_harmless_or_reported() {
    flip_bits(None, 61, 8);
}

#[test]
fn so_it_is_in_an_encrypted_store() {
    flip_bits(key(), 131, 8);
}

#[test]
#[ignore = "takes minutes"]
fn slow_a_flipped_bit_in_every_byte_is_harmless_or_reported() {
    [None, key()].into_iter().for_each(|key| flip_bits(key, 1, 8));
}

#[test]
fn one_damaged_slot_loses_nothing() {
    let patients = [None, key()].map(Patient::specimen);
    for (patient, start) in
        patients.iter().flat_map(|own| SLOTS.step_by(BLOCK_BYTES).map(move |start| (own, start)))
    {
        patient.damage(|bytes| bytes[start + 9] ^= 1);
        assert_eq!(patient.unreadable(), Some(BTreeSet::new()));
        assert!(patient.salvage().0.is_complete());
    }
}

#[test]
fn a_damaged_chunk_of_a_large_page_costs_only_what_depends_on_it() {
    [None, key()].into_iter().for_each(damage_a_chunk);
}

fn damage_a_chunk(key: Option<Key>) {
    let site = Site::new().with_key(key);
    fill(&site.open(), 5000);
    let patient = Patient::of(site);
    patient.damage(|bytes| bytes[patient.pages[0].file_offset as usize + 200_000] ^= 1);
    let unreadable = patient.unreadable().unwrap();
    assert!((1..1500).contains(&unreadable.len()), "{}", unreadable.len());
    assert_eq!(patient.salvage().1, unreadable);
}

#[test]
fn with_the_root_directory_gone_pages_are_found_by_their_own_headers() {
    let [plain, encrypted] = [None, key()].map(Patient::specimen);
    // The last sector has the second copy of the key.
    for (patient, lost) in [
        (&plain, SLOTS),
        (&plain, 0..SLOTS.end),
        (&encrypted, SLOTS),
        (&encrypted, 0..SLOTS.end - 512),
    ] {
        patient.damage(|bytes| bytes[lost].fill(0));
        assert_eq!(patient.unreadable(), None);
        assert!(!patient.salvage().0.doubts.is_empty());
        let saved =
            patient.site.options.open_read_only(patient.site.path.with_extension("saved")).unwrap();
        assert!(contents(&saved.read().unwrap()).unwrap() == patient.contents);
    }
}

#[test]
fn a_file_that_is_cut_short_gives_up_the_pages_that_it_still_has() {
    let patients = [None, key()].map(Patient::specimen);
    for (patient, quarters) in
        patients.iter().flat_map(|own| (1..4).map(move |quarters| (own, quarters)))
    {
        patient.damage(|bytes| bytes.truncate(bytes.len() * quarters / 4));
        assert_eq!(patient.unreadable(), None);
        let output = patient.site.path.with_extension("saved");
        let report = CopyOptions::new()
            .files(patient.site.options.clone())
            .overwrite(true)
            .salvage(&patient.site.path, &output)
            .unwrap();
        assert!(report.objects > 0 && !report.is_complete());
        assert_sound(&patient.site.options.open(output).unwrap());
    }
}

#[test]
fn a_salvaged_store_gives_out_no_id_again_and_a_damaged_one_is_not_backed_up() {
    let site = Site::with_page_size(PAGE_BYTES);
    fill(&site.open(), 100);
    let patient = Patient::of(site);
    let last = patient.pages.iter().rfind(|page| page.entries > 2).unwrap();
    patient.damage(|bytes| bytes[last.file_offset as usize + 100] ^= 1);
    let copy = patient.site.path.with_extension("copy");
    assert!(matches!(patient.site.open().backup(&copy), Err(Error::DamagedPage { .. })));
    assert!(!copy.exists());

    patient.salvage();
    let mut tx = Store::open(patient.site.path.with_extension("saved")).unwrap().write().unwrap();
    let people: Soup<u8> = tx.soup("people").unwrap();
    assert!(tx.add(people, &0).unwrap().id() > 100);
}
