//! The manual says what the command does.

use crate::support::{Job, RGRIND, each};
use crate::{assert_has, script};
use std::fs;

fn page(name: &str) -> String {
    fs::read_to_string(format!("{}/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn the_commands_in_the_manual_succeed() {
    let pages = ["README.md", "docs/options.md", "docs/determinism.md", "docs/valgrind.md"];
    each(pages.map(|name| (name.to_owned(), page(name))), |text| {
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        let commands: String = blocks.filter(|block| !block.starts_with("cargo")).collect();
        let outcome = script(&commands).native();
        outcome.assert_success();
        assert!(commands.contains("rgrind") && !outcome.stderr.contains("Warning"), "{}", outcome.stderr);
    });
}

#[test]
fn the_reference_has_every_option() {
    let reference = page("docs/options.md") + &page("docs/valgrind.md");
    for words in [&["--help-all"][..], &["control", "--help"]] {
        let help = Job::new(RGRIND).args(words).native().stdout;
        let words = help.split(|it: char| !it.is_ascii_alphanumeric() && it != '-');
        let options: Vec<_> = words.filter(|word| word.starts_with("--")).collect();
        assert!(options.len() > 5);
        options.into_iter().for_each(|option| assert_has(&reference, option.trim_end_matches('N')));
    }
}

#[test]
fn the_reference_has_every_processor() {
    let reference = page("docs/options.md");
    for preset in cachemodel::PRESETS {
        let row = format!("| `{}` | {} |", preset.name, preset.processor);
        let row = reference.lines().find(|line| line.starts_with(&row)).unwrap();
        let levels: Vec<_> = row.split('`').filter_map(|cell| cell.parse::<cachemodel::Geometry>().ok()).collect();
        assert_eq!(levels, [preset.caches.d1, preset.caches.ml.unwrap(), preset.caches.ll]);
    }
}

#[test]
fn the_manual_page_and_completions_cover_options_and_commands() {
    for what in ["man", "bash", "zsh", "fish"] {
        let text = Job::new(RGRIND).args(["--generate", what]).native().stdout;
        assert!(text.contains("cacheuse") && text.contains("backtrace"), "{what}");
    }
}
