//! Applies the patterns of a run's options to functions, and tells of those that never matched.

use crate::Options;
use callgraph::{Action, Match, Pattern, Rules, Trigger, without_clones};
use loader::{Image, Library};
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

#[derive(Clone, Copy, Debug)]
enum Effect {
    Trigger(Action),
    Skip,
    Recursions(u16),
    Callers(u16),
}

#[derive(Debug)]
struct Rule {
    /// As it is written on the command line, up to the `=`.
    option: String,
    pattern: Pattern,
    effect: Effect,
    matched: Cell<bool>,
}

impl Rule {
    /// Aliases are tried only where they are clearly meant: `*malloc*` should not bring in every odd name of a symbol.
    fn matches(&self, name: &str, aliases: &[String]) -> Option<Match> {
        let is_mangled = ["_Z", "_R"].iter().any(|prefix| self.pattern.text().starts_with(prefix));
        let aliases = if is_mangled || !self.pattern.has_wildcards() { aliases } else { &[] };
        aliases.iter().map(String::as_str).chain([name]).filter_map(|name| self.pattern.matches(name)).max()
    }
}

/// The patterns of a whole run.
#[derive(Debug)]
pub struct Patterns {
    rules: Vec<Rule>,
    objects: Vec<Pattern>,
    groups: RefCell<FxHashMap<String, u32>>,
}

impl Patterns {
    pub fn new(options: &Options) -> Self {
        let mut rules = Vec::new();
        let mut add = |option: String, text: &str, effect| {
            rules.push(Rule { option, pattern: Pattern::new(text), effect, matched: Cell::new(false) });
        };
        for (option, texts, effect) in [
            ("--dump-before", &options.dump_before, Effect::Trigger(Action::DumpBefore)),
            ("--zero-before", &options.zero_before, Effect::Trigger(Action::ZeroBefore)),
            ("--dump-after", &options.dump_after, Effect::Trigger(Action::DumpAfter)),
            ("--toggle-collect", &options.toggle_collect, Effect::Trigger(Action::Toggle)),
            ("--collect-in", &options.collect_in, Effect::Trigger(Action::CollectIn)),
            ("--fn-skip", &options.fn_skip, Effect::Skip),
        ] {
            texts.iter().for_each(|text| add(option.to_owned(), text, effect));
        }
        for (text, depth) in &options.separate_recs_of {
            add(format!("--separate-recs{depth}"), text, Effect::Recursions(*depth));
        }
        for (text, callers) in &options.separate_callers_of {
            add(format!("--separate-callers{callers}"), text, Effect::Callers(*callers));
        }
        let objects = options.obj_skip.iter().map(|text| Pattern::new(text)).collect();
        Self { rules, objects, groups: RefCell::default() }
    }

    /// Whether functions need names before they run.
    pub fn has_function_patterns(&self) -> bool {
        !self.rules.is_empty()
    }

    pub fn skips_object(&self, path: &str) -> bool {
        let file_name = path.rsplit('/').next().unwrap_or(path);
        self.objects.iter().any(|pattern| pattern.fits(path) || pattern.fits(file_name))
    }

    /// Changes the rules of a function, and how many callers it shows, as the patterns say.
    pub fn apply(&self, name: &str, aliases: &[String], rules: &mut Rules, callers: &mut u16) {
        for rule in &self.rules {
            let Some(how) = rule.matches(name, aliases) else { continue };
            rule.matched.set(true);
            match rule.effect {
                Effect::Skip => rules.skipped = true,
                Effect::Recursions(depth) => rules.recursions = depth,
                Effect::Callers(count) => *callers = count,
                Effect::Trigger(action) if rules.triggers.iter().any(|trigger| trigger.action == action) => {}
                Effect::Trigger(action) => rules.triggers.push(Trigger { action, group: self.group(rule, how, name) }),
            }
        }
    }

    /// A function is one with its clones. To a toggle, so is all that a plain name matches, or an overload that calls
    /// another would turn collection off.
    fn group(&self, rule: &Rule, how: Match, name: &str) -> u32 {
        let key = match (rule.effect, rule.pattern.has_wildcards()) {
            (Effect::Trigger(Action::Toggle), false) => rule.pattern.text(),
            (_, true) if how == Match::Whole => name,
            _ => without_clones(name),
        };
        let mut groups = self.groups.borrow_mut();
        let next = groups.len() as u32;
        *groups.entry(key.to_owned()).or_insert(next)
    }

    /// A sentence for each pattern that no function which ran has matched.
    pub fn warnings(&self, library: &Library) -> Vec<String> {
        let unmatched: Vec<_> = self.rules.iter().filter(|rule| !rule.matched.get()).collect();
        let images = if unmatched.is_empty() { Vec::new() } else { library.images() };
        let objects: Vec<_> = images.into_iter().map(Contents::new).collect();
        let warn = |rule: &&Rule| {
            let reason = explain(rule, &objects);
            format!("{}={} never matched a function that ran. {reason}", rule.option, rule.pattern.text())
        };
        unmatched.iter().map(warn).collect()
    }
}

/// The names in one object.
struct Contents {
    image: Arc<Image>,
    /// The name and mangled name of each function.
    functions: Vec<(String, [String; 1])>,
    inlined: std::cell::OnceCell<Vec<String>>,
}

impl Contents {
    fn new(image: Arc<Image>) -> Self {
        let mangled = image.functions().filter(|function| !function.is_cold()).filter_map(|it| it.mangled_name());
        let functions = mangled.map(|name| (loader::demangle(name), [String::from_utf8_lossy(name).into()])).collect();
        Self { image, functions, inlined: Default::default() }
    }

    fn inlined_match(&self, rule: &Rule) -> Option<&String> {
        self.inlined.get_or_init(|| self.image.inlined_names()).iter().find(|name| rule.matches(name, &[]).is_some())
    }
}

fn explain(rule: &Rule, objects: &[Contents]) -> String {
    const REMEDY: &str = "mark it noinline (#[inline(never)] in Rust), or name its caller";
    for object in objects {
        let path = object.image.path().display();
        if let Some((name, _)) = object.functions.iter().find(|(name, mangled)| rule.matches(name, mangled).is_some()) {
            return match object.inlined_match(rule) {
                Some(_) => format!("{name} is in {path}, but ran only inlined, if at all: {REMEDY}."),
                None => format!("{name} is in {path}, but was never called while instrumentation was on."),
            };
        }
    }
    if let Some((name, object)) = objects.iter().find_map(|object| Some((object.inlined_match(rule)?, object))) {
        return format!("{name} exists only inlined in {}: {REMEDY}.", object.image.path().display());
    }
    let names = objects.iter().flat_map(|object| &object.functions).map(|(name, _)| name.as_str());
    match rule.pattern.nearest(names).as_slice() {
        [] => "No function has a name like it; a stripped program has no names at all.".to_owned(),
        nearest => format!("The nearest names are: {}.", nearest.join(", ")),
    }
}
