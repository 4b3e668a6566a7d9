//! Applies the patterns of a run's options to functions, and tells of those that never matched.

use super::objects::Objects;
use crate::options::{MoreOptions, Options};
use crate::scope::Scope;
use callgraph::{Action, Match, Pattern, Rules, Trigger, plain_name, without_clones};
use loader::{Image, ImageId, Library};
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Clone, Copy, Debug)]
enum Effect {
    Trigger(Action),
    /// `--collect-during`.
    During,
    /// The run's [`crate::Selector`] wants to see it.
    Selected,
    /// `--alloc-fn` and `--free-fn`, with the number of the argument.
    Allocates(Option<usize>),
    Frees(Option<usize>),
    Skip,
    Recursions(u16),
    Callers(u16),
}

/// Why a function's entries and exits are watched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Roles {
    pub collect_in: bool,
    pub collect_during: bool,
    pub selected: bool,
    /// Whether it is an allocator's of the program's own, with the number of the argument if that was given.
    pub allocates: Option<Option<usize>>,
    pub frees: Option<Option<usize>>,
}

#[derive(Debug)]
struct Rule {
    /// As it is written on the command line, up to the `=`.
    option: String,
    pattern: Pattern,
    effect: Effect,
    matched: Cell<bool>,
    /// Whether each image has a function that the pattern matches as it is.
    in_images: RefCell<FxHashMap<ImageId, bool>>,
    /// The functions that it has matched as a suffix.
    by_suffix: RefCell<BTreeSet<String>>,
}

impl Rule {
    /// Aliases are tried only where they are clearly meant: `*malloc*` should not bring in every odd name of a symbol.
    fn matches(&self, name: &str, aliases: &[String]) -> Option<Match> {
        let is_mangled = ["_Z", "_R"].iter().any(|prefix| self.pattern.text().starts_with(prefix));
        let aliases = if is_mangled || !self.pattern.has_wildcards() { aliases } else { &[] };
        aliases.iter().map(String::as_str).chain([name]).filter_map(|name| self.pattern.matches(name)).max()
    }

    /// A pattern that names nothing in the process may leave out the first scopes of a name. The dynamic linker has
    /// mapped all libraries that a program starts with before any such function runs.
    fn falls_back_to(&self, name: &str, objects: &Objects) -> Option<Match> {
        let is_in = |image: &Image| {
            let names = || image.functions().flat_map(|it| it.aliases()).filter(|it| self.pattern.may_match(it));
            let search = || names().any(|it| self.matches(&loader::demangle(it), &[loader::to_text(it)]).is_some());
            *self.in_images.borrow_mut().entry(image.id()).or_insert_with(search)
        };
        let applies = !matches!(self.effect, Effect::Selected) && self.pattern.matches_suffix(name);
        (applies && !objects.images().any(is_in)).then(|| {
            self.by_suffix.borrow_mut().insert(plain_name(name));
            Match::Plain
        })
    }
}

/// The patterns of a whole run.
#[derive(Debug)]
pub struct Patterns {
    rules: Vec<Rule>,
    objects: RefCell<Vec<Pattern>>,
    /// Objects that the program asked to have skipped when some of their functions had already run.
    skipped_late: RefCell<BTreeSet<String>>,
    groups: RefCell<FxHashMap<String, u32>>,
}

impl Patterns {
    pub fn new(options: &Options, more: &MoreOptions, scope: &Scope) -> Self {
        let mut rules = Vec::new();
        let mut add = |option: String, text: &str, effect| {
            // A selector names all that it can use, so it expects patterns that match nothing.
            rules.push(Rule {
                option,
                pattern: Pattern::new(text),
                effect,
                matched: Cell::new(matches!(effect, Effect::Selected)),
                in_images: RefCell::default(),
                by_suffix: RefCell::default(),
            });
        };
        let selected = scope.selector.as_ref().map_or_else(Vec::new, |selector| selector.functions());
        for (option, texts, effect) in [
            ("--dump-before", &options.dump_before, Effect::Trigger(Action::DumpBefore)),
            ("--zero-before", &options.zero_before, Effect::Trigger(Action::ZeroBefore)),
            ("--dump-after", &options.dump_after, Effect::Trigger(Action::DumpAfter)),
            ("--toggle-collect", &options.toggle_collect, Effect::Trigger(Action::Toggle)),
            ("--collect-in", &options.collect_in, Effect::Trigger(Action::CollectIn)),
            ("--collect-during", &scope.collect_during, Effect::During),
            ("", &selected, Effect::Selected),
            ("--fn-skip", &options.fn_skip, Effect::Skip),
        ] {
            texts.iter().for_each(|text| add(option.to_owned(), text, effect));
        }
        more.alloc_fns.iter().for_each(|it| add("--alloc-fn".into(), &it.pattern, Effect::Allocates(it.argument)));
        more.free_fns.iter().for_each(|it| add("--free-fn".into(), &it.pattern, Effect::Frees(it.argument)));
        for (text, depth) in &options.separate_recs_of {
            add(format!("--separate-recs{depth}"), text, Effect::Recursions(*depth));
        }
        for (text, callers) in &options.separate_callers_of {
            add(format!("--separate-callers{callers}"), text, Effect::Callers(*callers));
        }
        let objects = RefCell::new(options.obj_skip.iter().map(|text| Pattern::new(text)).collect());
        Self { rules, objects, skipped_late: RefCell::default(), groups: RefCell::default() }
    }

    /// Whether functions need names before they run.
    pub fn has_function_patterns(&self) -> bool {
        !self.rules.is_empty()
    }

    pub fn skips_object(&self, path: &str) -> bool {
        let file_name = path.rsplit('/').next().unwrap_or(path);
        self.objects.borrow().iter().any(|pattern| pattern.fits(path) || pattern.fits(file_name))
    }

    /// Adds to `--obj-skip`. It is `late` if functions of the object have run, whose rules can no longer change.
    pub fn skip_object(&self, path: &str, late: bool) {
        self.objects.borrow_mut().push(Pattern::new(path));
        self.skipped_late.borrow_mut().extend(late.then(|| path.to_owned()));
    }

    /// Changes the rules of a function, and how many callers it shows, as the patterns say.
    pub fn apply(
        &self,
        name: &str,
        aliases: &[String],
        objects: &Objects,
        rules: &mut Rules,
        callers: &mut u16,
    ) -> Roles {
        let mut roles = Roles::default();
        for rule in &self.rules {
            let Some(how) = rule.matches(name, aliases).or_else(|| rule.falls_back_to(name, objects)) else { continue };
            rule.matched.set(true);
            roles.collect_in |= matches!(rule.effect, Effect::Trigger(Action::CollectIn));
            match rule.effect {
                Effect::During => roles.collect_during = true,
                Effect::Selected => roles.selected = true,
                Effect::Allocates(argument) => roles.allocates = Some(argument),
                Effect::Frees(argument) => roles.frees = Some(argument),
                Effect::Skip => rules.skipped = true,
                Effect::Recursions(depth) => rules.recursions = depth,
                Effect::Callers(count) => *callers = count,
                Effect::Trigger(action) if rules.triggers.iter().any(|trigger| trigger.action == action) => {}
                Effect::Trigger(action) => rules.triggers.push(Trigger { action, group: self.group(rule, how, name) }),
            }
            if roles != Roles::default() && rules.triggers.iter().all(|trigger| trigger.action != Action::Watch) {
                // Group 0 is that of the allocators.
                rules.triggers.push(Trigger { action: Action::Watch, group: 1 + self.group(rule, how, name) });
            }
        }
        roles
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

    /// A sentence for each pattern that has matched as a suffix.
    pub fn suffix_matches(&self) -> impl Iterator<Item = String> {
        const NAMED: usize = 3;
        self.rules.iter().filter(|rule| !rule.by_suffix.borrow().is_empty()).map(|rule| {
            let all = rule.by_suffix.borrow();
            let names = all.iter().take(NAMED).cloned().collect::<Vec<_>>().join(", ");
            let more = if all.len() > NAMED { format!(" and {} more", all.len() - NAMED) } else { String::new() };
            let (option, pattern) = (&rule.option, rule.pattern.text());
            format!("{option}={pattern} is no function's whole name, so it matched as a suffix: {names}{more}")
        })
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
        let late = |path: &String| {
            format!("the program asked to skip {path} after some of it had run; --obj-skip={path} skips all of it")
        };
        unmatched
            .iter()
            .map(warn)
            .chain(self.suffix_matches())
            .chain(self.skipped_late.borrow().iter().map(late))
            .collect()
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
        let functions = mangled.map(|name| (loader::demangle(name), [loader::to_text(name)])).collect();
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
