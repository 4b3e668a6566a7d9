//! Chooses functions, files and objects by what a user typed.

use crate::names::split_context;
use callgraph::Pattern;

/// A pattern as the profiler's options take it, which here also sees through contexts and folders.
pub struct Selector {
    pattern: Pattern,
    /// Whether it may leave out the first scopes of a name.
    pub is_suffix: bool,
}

impl Selector {
    pub fn new(text: &str) -> Self {
        Self { pattern: Pattern::new(text), is_suffix: false }
    }

    /// For a choice among the functions `names`. A pattern that matches none of them is taken as a suffix.
    pub fn among<'a>(text: &str, mut names: impl Iterator<Item = &'a str>) -> Self {
        let exact = Self::new(text);
        Self { is_suffix: !names.any(|name| exact.matches(name)), ..exact }
    }

    /// Whether it matches the function `name`, with or without its context.
    pub fn matches(&self, name: &str) -> bool {
        let function = split_context(name).0;
        match (self.is_suffix, split_context(self.pattern.text())) {
            (true, _) => self.pattern.matches_suffix(function),
            (false, (wanted, _)) if wanted != self.pattern.text() => {
                let has_context = name[function.len()..] == self.pattern.text()[wanted.len()..];
                self.pattern.fits(name) || has_context && Pattern::new(wanted).matches(function).is_some()
            }
            _ => self.pattern.fits(name) || self.pattern.matches(function).is_some(),
        }
    }

    /// Whether it matches `path`, or some of its last components.
    pub fn matches_path(&self, path: &str) -> bool {
        self.pattern.fits(path) || path.match_indices('/').any(|(slash, _)| self.pattern.fits(&path[slash + 1..]))
    }
}

/// Says that a [`Selector`] has taken `pattern` as a suffix.
pub fn suffix_note(pattern: &str) -> String {
    format!("`{pattern}` is no function's whole name, so it matched as a suffix")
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
