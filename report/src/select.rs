//! Chooses functions, files and objects by what a user typed.

use crate::names::split_context;
use callgraph::Pattern;

/// A pattern as the profiler's options take it, which here also sees through contexts and folders.
pub struct Selector(Pattern);

impl Selector {
    pub fn new(text: &str) -> Self {
        Self(Pattern::new(text))
    }

    /// Whether it matches the function `name`, with or without its context.
    pub fn matches(&self, name: &str) -> bool {
        self.0.fits(name) || self.0.matches(split_context(name).0).is_some()
    }

    /// Whether it matches `path`, or some of its last components.
    pub fn matches_path(&self, path: &str) -> bool {
        self.0.fits(path) || path.match_indices('/').any(|(slash, _)| self.0.fits(&path[slash + 1..]))
    }
}

/// Says that no `noun` matches `pattern`, and which of `names` come close.
pub fn no_match<'a>(noun: &str, pattern: &str, names: impl Iterator<Item = &'a str>) -> String {
    let nearest = Pattern::new(pattern).nearest(names);
    let hint = match nearest.is_empty() {
        true => "`*` stands for any text, and an inlined function has no entry of its own".into(),
        false => format!("did you mean `{}`?", nearest.join("` or `")),
    };
    format!("no {noun} matches `{pattern}`; {hint}")
}

/// The one of `known` that is most like `word`.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // The comparison is quadratic, and nothing known is this long.
    let word: String = word.to_lowercase().chars().take(200).collect();
    let likeness = |known: &str| strsim::jaro_winkler(&word, &known.to_lowercase());
    known
        .into_iter()
        .map(|known| (likeness(known), known))
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|best| best.1)
}
