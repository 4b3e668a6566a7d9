//! Patterns that choose functions by name.

/// What compilers append to the name of a specialised or split copy of a function.
const CLONE_KINDS: [&str; 11] =
    ["isra", "constprop", "part", "cold", "lto_priv", "llvm", "localalias", "clone", "specialized", "__uniq", "abi0"];

/// A whole name in which `*` stands for any text and `?` for one character, or a plain name such as `Foo::bar`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(String);

/// How a pattern fits a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    /// It fits once parameters, template arguments, return type or clone suffix are left out.
    Plain,
    /// It fits as written.
    Whole,
}

impl Pattern {
    /// Any text is a pattern.
    pub fn new(text: &str) -> Self {
        Self(text.trim().to_owned())
    }

    /// The pattern as given.
    pub fn text(&self) -> &str {
        &self.0
    }

    /// Whether it has `*` or `?`.
    pub fn has_wildcards(&self) -> bool {
        self.0.contains(['*', '?'])
    }

    /// Whether it fits all of `text` as written.
    pub fn fits(&self, text: &str) -> bool {
        glob(&self.0, text)
    }

    /// How it fits the name of a function.
    pub fn matches(&self, name: &str) -> Option<Match> {
        if self.fits(name) {
            return Some(Match::Whole);
        }
        (self.may_match(name.as_bytes()) && short_forms(name).iter().any(|form| self.fits(form)))
            .then_some(Match::Plain)
    }

    /// Whether it fits the name of a function without some of its first scopes, as `Foo::bar` fits `ns::Foo::bar`.
    pub fn matches_suffix(&self, name: &str) -> bool {
        let fits_end = |form: &String| {
            let mut scopes = nesting(form).filter(|&(at, _, depth)| depth == 0 && form[at..].starts_with("::"));
            scopes.any(|(at, ..)| self.fits(&form[at + 2..]))
        };
        self.may_match(name.as_bytes()) && short_forms(name).iter().any(fits_end)
    }

    /// A quick test. Every shorter form keeps a name's identifiers, and so does its mangled form.
    pub fn may_match(&self, name: &[u8]) -> bool {
        let word = self.0.split(|c| !is_word(c)).max_by_key(|word| word.len()).unwrap_or_default();
        word.is_empty() || name.windows(word.len()).any(|window| window == word.as_bytes())
    }

    /// The plain forms of the few `names` that are most like the pattern, best first.
    pub fn nearest<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let wanted = plain_name(&self.0).replace(['*', '?'], "").to_lowercase();
        let mut ranked: Vec<_> = (names.into_iter().map(plain_name))
            .filter_map(|name| Some((remoteness(&wanted, &name.to_lowercase())?, name.len(), name)))
            .collect();
        ranked.sort_unstable();
        ranked.dedup();
        ranked.into_iter().take(3).map(|(.., name)| name).collect()
    }
}

/// How unlike two names are, unless they have too little in common.
fn remoteness(wanted: &str, name: &str) -> Option<usize> {
    let last = |path: &'_ str| path.rsplit("::").next().unwrap_or_default().to_owned();
    let close = |a: &str, b: &str| {
        let tolerance = (a.len() / 3).max(1);
        (a.len().abs_diff(b.len()) <= tolerance).then(|| strsim::osa_distance(a, b)).filter(|&edits| edits <= tolerance)
    };
    let in_other_scope = || close(&last(wanted), &last(name)).map(|edits| edits + 2);
    let containing = (wanted.len() > 2 && name.contains(wanted)).then_some(4);
    [close(wanted, name), in_other_scope(), containing].into_iter().flatten().min()
}

fn glob(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    let mut after_star = None;
    loop {
        let rest = text.clone();
        match (pattern.next(), text.next()) {
            (None, None) => return true,
            (Some('*'), _) => {
                text = rest;
                after_star = Some((pattern.clone(), text.clone()));
            }
            (Some(wanted), Some(found)) if wanted == '?' || wanted == found => {}
            _ => {
                let Some((retry_pattern, retry_text)) = &mut after_star else { return false };
                if retry_text.next().is_none() {
                    return false;
                }
                (pattern, text) = (retry_pattern.clone(), retry_text.clone());
            }
        }
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// A name without its symbol version and the suffixes of compiler clones.
pub fn without_clones(name: &str) -> &str {
    let name = name.split('@').next().unwrap_or(name);
    let name = name.split(" [clone ").next().unwrap_or(name);
    let is_suffix = |&(dot, _): &(usize, &str)| {
        let mut parts = name[dot + 1..].split('.');
        parts.all(|part| CLONE_KINDS.contains(&part) || (!part.is_empty() && part.bytes().all(|b| b.is_ascii_digit())))
    };
    name.match_indices('.').find(is_suffix).map_or(name, |(dot, _)| &name[..dot])
}

/// A name without its return type, template arguments, parameters and suffixes.
pub fn plain_name(name: &str) -> String {
    Signature::parse(without_clones(name)).without_arguments()
}

/// The ways in which people shorten a name.
fn short_forms(name: &str) -> Vec<String> {
    let unversioned = without_clones(name);
    let signature = Signature::parse(unversioned);
    let Signature { path, parameters, qualifiers } = signature;
    let bare = signature.without_arguments();
    let mut forms = vec![unversioned.to_owned(), path.to_owned(), format!("{path}{parameters}")];
    forms.extend([format!("{path}{parameters}{qualifiers}"), format!("{bare}{parameters}")]);
    forms.extend(rust_methods(&bare));
    forms.extend([bare.replace("(anonymous namespace)::", ""), bare]);
    forms
}

/// `Type::method` and `Trait::method` for `<Type as Trait>::method`.
fn rust_methods(bare: &str) -> Vec<String> {
    let Some((owners, method)) = bare.strip_prefix('<').and_then(|rest| rest.split_once(">::")) else {
        return Vec::new();
    };
    owners.split(" as ").map(|owner| format!("{owner}::{method}")).collect()
}

/// A demangled name, without any return type.
#[derive(Clone, Copy)]
struct Signature<'a> {
    /// `Foo<int>::bar<char>`
    path: &'a str,
    /// `(int)`
    parameters: &'a str,
    /// ` const`
    qualifiers: &'a str,
}

impl<'a> Signature<'a> {
    fn parse(name: &'a str) -> Self {
        let is_qualifiers =
            |text: &str| text.split(' ').all(|word| ["", "const", "volatile", "&", "&&"].contains(&word));
        let close = name.rfind(')').filter(|&close| is_qualifiers(&name[close + 1..]));
        let Some((open, close)) = close.and_then(|close| Some((opening(&name[..=close])?, close))) else {
            return Self { path: name, parameters: "", qualifiers: "" };
        };
        let head = &name[..open];
        // Only a template has its return type in its name; other spaces are those of `operator new` or of a thunk.
        let is_separator = |&(at, c, depth): &(usize, char, usize)| {
            c == ' ' && depth == 0 && !head[..at].contains("operator") && !head[at..].starts_with(" const::")
        };
        let separator = nesting(head).filter(is_separator).last().filter(|_| head.ends_with('>'));
        let start = separator.filter(|_| !head.contains("thunk to ")).map_or(0, |(at, ..)| at + 1);
        Self { path: &head[start..], parameters: &name[open..=close], qualifiers: &name[close + 1..] }
    }

    /// The path without template arguments and ABI tags. The brackets of Rust's `<T as U>::f` stay.
    fn without_arguments(&self) -> String {
        let mut bare = String::new();
        let mut dropping_from = None;
        for (at, c, depth) in nesting(self.path) {
            let opens_arguments = (c == '<' && at > 0) || self.path[at..].starts_with("[abi:");
            match dropping_from {
                None if opens_arguments && depth > 0 => dropping_from = Some(depth),
                None => bare.push(c),
                Some(from) if depth == from && matches!(c, '>' | ']') => dropping_from = None,
                Some(_) => {}
            }
        }
        bare.replace("::::", "::").trim_end_matches([':', ' ']).to_owned()
    }
}

/// The `(` that the last character of `text` closes.
fn opening(text: &str) -> Option<usize> {
    let mut depth = 0;
    text.rfind(|c| {
        depth += i32::from(c == ')') - i32::from(c == '(');
        depth == 0
    })
}

/// Each character with its offset and the number of brackets around it, a bracket itself included.
fn nesting(text: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let mut depth = 0;
    text.char_indices().map(move |(at, c)| {
        let before = &text[..at];
        let in_operator = || {
            let symbol_start = before.trim_end_matches(['<', '>', '=', '-']).len();
            let symbol = &text[symbol_start..=at];
            before[..symbol_start].ends_with("operator") && ["<", "<<", ">", ">>", "->", "<=>"].contains(&symbol)
        };
        match c {
            '<' | '>' if in_operator() || (c == '>' && before.ends_with('-')) => (at, c, depth),
            '<' | '(' | '[' | '{' => {
                depth += 1;
                (at, c, depth)
            }
            '>' | ')' | ']' | '}' => {
                let inside = depth;
                depth = usize::saturating_sub(depth, 1);
                (at, c, inside)
            }
            _ => (at, c, depth),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, name: &str) -> Option<Match> {
        Pattern::new(pattern).matches(name)
    }

    #[test]
    fn a_plain_name_matches_every_form_of_the_function() {
        for (pattern, name) in [
            ("Foo::bar", "Foo::bar(int)"),
            ("Foo::bar", "Foo::bar() const &"),
            ("Foo::bar", "std::vector<int, std::allocator<int> > Foo::bar<int>(int) [clone .isra.0]"),
            ("Foo::bar", "unsigned long Foo<std::pair<int, char> >::bar<void (*)(int)>(void (*)(int))"),
            ("Foo::bar", "Foo::bar[abi:cxx11](int)"),
            ("Foo::bar<int>", "void Foo::bar<int>(int)"),
            ("Foo::bar(int)", "Foo::bar(int) const [clone .constprop.0]"),
            ("Foo::operator<", "Foo<int>::operator<(Foo<int> const&) const"),
            ("operator<<", "std::ostream& operator<< <int>(std::ostream&, int)"),
            ("Foo::operator()", "Foo::operator()(int)"),
            ("Foo::operator->", "Foo::operator->() const"),
            ("operator new", "operator new(unsigned long)@@GLIBCXX_3.4"),
            ("helper", "(anonymous namespace)::helper(int)"),
            ("work", "work.part.0.isra.0"),
            ("memcpy", "memcpy@@GLIBC_2.14"),
            ("app::sort", "app::sort::<u32>"),
            ("app::Tree::insert", "app::Tree<K,V>::insert"),
            ("app::Tree::insert", "<app::Tree<u32>>::insert"),
            ("app::Tree::fmt", "<app::Tree<K> as core::fmt::Debug>::fmt"),
            ("*::bar", "Foo::bar(int)"),
        ] {
            assert_eq!(matches(pattern, name), Some(Match::Plain), "{pattern} on {name}");
        }
    }

    #[test]
    fn a_plain_name_matches_nothing_else() {
        for (pattern, name) in [
            ("Foo::bar", "Foo::barrier()"),
            ("Foo::bar", "Other::Foo::bar()"),
            ("Foo::bar", "Foo::bar(int)::{lambda()#1}::operator()() const"),
            ("Foo::bar", "void run<&Foo::bar>(int)"),
            ("Foo::bar", "non-virtual thunk to Foo::bar()"),
            ("Foo::bar(int)", "Foo::bar(long)"),
            ("Foo::operator<", "Foo::operator<<(int)"),
            ("main", "main.main"),
            ("app::sort", "app::sort::{{closure}}"),
        ] {
            assert_eq!(matches(pattern, name), None, "{pattern} on {name}");
        }
    }

    #[test]
    fn wildcards_match_whole_names() {
        assert_eq!(matches("*::mod::*", "a::b::mod::f"), Some(Match::Whole));
        assert_eq!(matches("f?o*", "féo"), Some(Match::Whole));
        assert_eq!(matches("*a*a*b", &"a".repeat(5000)), None);
        assert_eq!(matches("f?", "f"), None);
    }

    #[test]
    fn suggests_near_names() {
        let names = ["Foo::bar(int)", "Foo::bar() const", "ns::Foo::baz()", "main", "qsort"];
        assert_eq!(Pattern::new("Foo::bra").nearest(names), ["Foo::bar"]);
        assert_eq!(Pattern::new("baz").nearest(names), ["ns::Foo::baz", "Foo::bar"]);
        assert_eq!(Pattern::new("mian").nearest(names), ["main"]);
        assert!(Pattern::new("unrelated").nearest(names).is_empty());
    }
}
