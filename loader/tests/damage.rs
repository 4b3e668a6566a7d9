//! Damaged files cost names and lines, and nothing else.

mod support;

use object::{Object, ObjectSection};
use rgrind_loader::{GuestAddr, Image, Library, LinkAddr, Module, find_program};
use std::fs;
use std::ops::Range;
use support::build;
use tempfile::tempdir;

/// Asks every kind of question, and returns how many had an answer.
fn question(image: &Image) -> usize {
    let mut answers = image.inlined_names().len();
    for function in image.functions() {
        answers += usize::from(function.name().is_some()) + usize::from(function.is_cold());
        for address in (function.start().0..function.end().0).step_by(5).take(20).map(LinkAddr) {
            let found = [
                image.line(address).is_some(),
                image.bytes_at(address).is_some(),
                image.variable_at(address).is_some(),
            ];
            answers += found.iter().filter(|&&found| found).count() + image.inlined_calls(address).len();
        }
    }
    answers
}

fn stored_sections(bytes: &[u8]) -> Vec<(String, Range<usize>)> {
    let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(bytes).unwrap();
    let stored = file.sections().filter_map(|section| Some((section.name().ok()?.to_owned(), section.file_range()?)));
    stored.map(|(name, (start, size))| (name, start as usize..(start + size) as usize)).collect()
}

#[test]
fn random_damage_never_panics() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(500, |rounds| rounds.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    for flags in ["-gdwarf-4", "-gdwarf-5", "-g -gz"] {
        let folder = tempdir().unwrap();
        let program = build(folder.path(), flags);
        let whole = fs::read(&program).unwrap();
        let mut targets: Vec<_> = stored_sections(&whole).into_iter().map(|(_, range)| range).collect();
        targets.retain(|range| !range.is_empty());
        targets.extend([0..64, 64..800, whole.len() - 2400..whole.len(), whole.len() - 800..whole.len()]);
        let mut answers = 0;
        for _ in 0..rounds {
            let mut bytes = whole.clone();
            for _ in 0..random.usize(1..12) {
                let target = random.choice(&targets).unwrap().clone();
                let (start, any) = (random.usize(target), random.u8(..));
                let (length, value) = (random.choice([1, 1, 4, 8]).unwrap(), random.choice([0, 0xff, any]).unwrap());
                bytes.iter_mut().skip(start).take(length).for_each(|byte| *byte = value);
            }
            bytes.truncate(random.usize(..whole.len() * 20));
            fs::write(&program, bytes).unwrap();
            let _ = find_program(program.as_os_str(), None);
            if let Ok(image) = Library::default().open_path(&program) {
                answers += question(&image);
                Module::new(image, &(GuestAddr(0x5000)..GuestAddr(0x6000)), 0x1000);
            }
        }
        assert!(answers > rounds, "the damage left nothing to read");
    }
}

#[test]
fn broken_lines_leave_the_names_and_a_warning() {
    let folder = tempdir().unwrap();
    let program = build(folder.path(), "-g");
    let mut bytes = fs::read(&program).unwrap();
    let (_, lines) = stored_sections(&bytes).into_iter().find(|(name, _)| name == ".debug_line").unwrap();
    bytes[lines].fill(0xab);
    fs::write(&program, bytes).unwrap();
    let library = Library::default();
    let image = library.open_path(&program).unwrap();
    let main = image.functions().find(|function| function.name().as_deref() == Some("main")).unwrap();
    assert_eq!(image.line(main.start()), None);
    assert!(library.warnings()[0].contains("debug information is damaged"));
}

#[test]
fn truncation_after_opening_is_survived_and_reported() {
    let folder = tempdir().unwrap();
    let program = build(folder.path(), "-g -static");
    let library = Library::default();
    let image = library.open_path(&program).unwrap();
    fs::File::create(&program).unwrap();
    assert_eq!(question(&image), 0);
    assert!(library.warnings()[0].contains("overwritten during the run"));
}
