//! What the name of a function, file or object says.

use std::iter::successors;

/// More than a compiler ever piles up. It keeps the work on a huge name linear.
const MOST_SUFFIXES: usize = 32;

/// Suffixes that compilers give to copies and pieces of a function.
const CLONE_WORDS: &[&str] = &[
    "isra",
    "constprop",
    "part",
    "cold",
    "llvm",
    "lto_priv",
    "localalias",
    "__uniq",
    "specialized",
    "argprom",
    "clone",
];

/// The offsets of the bytes of `name` that are inside no bracket. An outermost opening bracket is among them.
pub(crate) fn top_level(name: &str) -> impl Iterator<Item = usize> {
    let mut depth = 0usize;
    name.bytes().enumerate().filter_map(move |(at, byte)| {
        let is_outside = depth == 0;
        let before = &name.as_bytes()[..at];
        let is_operator = || {
            let symbols = before.iter().rev().take(2).take_while(|byte| b"<>=-".contains(byte)).count();
            before[..at - symbols].ends_with(b"operator") || (byte == b'>' && before.ends_with(b"-"))
        };
        match byte {
            b'<' | b'>' if is_operator() => {}
            b'<' | b'(' | b'[' | b'{' => depth += 1,
            b'>' | b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_outside.then_some(at)
    })
}

/// `name` without its recursion depth and callers, and the depth: `f'2'g` gives `f` and 2.
pub fn split_context(name: &str) -> (&str, u32) {
    if !name.contains('\'') {
        return (name, 1);
    }
    // LLVM writes `f()::'lambda'()`.
    let is_separator = |&at: &usize| {
        let before = &name.as_bytes()[..at];
        let ends_quote = || before.rsplitn(2, |&byte| byte == b'\'').nth(1).is_some_and(|start| start.ends_with(b"::"));
        name.as_bytes()[at] == b'\''
            && at > 0
            && !before.ends_with(b"::")
            && !(name[..at].ends_with(char::is_alphanumeric) && ends_quote())
    };
    match top_level(name).find(is_separator) {
        Some(at) => (&name[..at], name[at + 1..].split('\'').next().and_then(|depth| depth.parse().ok()).unwrap_or(1)),
        None => (name, 1),
    }
}

/// The class, namespace or module of a function, if it has one.
pub fn class_of(name: &str) -> Option<&str> {
    let (name, _) = split_context(name);
    let (mut start, mut end) = (0, None);
    for at in top_level(name) {
        match &name.as_bytes()[at..] {
            [b'(', rest @ ..] if !rest.starts_with(b"anonymous") => break,
            rest if rest.starts_with(b"operator") && name[..at].ends_with(':') => break,
            // What came before was a return type.
            [b' ', next, ..] if *next != b'[' => (start, end) = (at + 1, None),
            [b':', b':', ..] | [b'-', b'>', ..] => end = Some(at),
            _ => {}
        }
    }
    end.map(|end| &name[start..end]).filter(|class| !class.is_empty())
}

/// A function's name without what changes from build to build: context, hashes and clone suffixes.
pub fn stable_name(name: &str) -> String {
    let ever_shorter =
        successors(Some(split_context(name).0), |name| without_suffix(name).filter(|rest| !rest.is_empty()));
    let name = ever_shorter.take(MOST_SUFFIXES).last().unwrap_or(name);
    // Rust's v0 mangling names a crate `core[8a1f0b3c92d7e645]`.
    let mut pieces = name.split('[');
    let mut stable = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.split_once(']') {
            Some((hash, rest)) if hash.len() >= 12 && is_hex(hash) => stable.push_str(rest),
            _ => stable.extend(["[", piece]),
        }
    }
    stable
}

fn without_suffix(name: &str) -> Option<&str> {
    if name.ends_with(']') {
        return name.rsplit_once(" [clone .").map(|(rest, _)| rest);
    }
    if name.ends_with(')') {
        return name.rsplit_once(" (.").map(|(rest, _)| rest);
    }
    if let Some((rest, _)) = name.rsplit_once("::h").filter(|(_, hash)| hash.len() == 16 && is_hex(hash)) {
        return Some(rest);
    }
    let (rest, last) = name.rsplit_once('.')?;
    // The number in `f@GLIBC_2.14` is a version.
    let is_number = last.bytes().all(|byte| byte.is_ascii_digit()) && !rest.contains('@');
    (CLONE_WORDS.contains(&last) || is_number || (rest.ends_with(".llvm") && is_hex(last))).then_some(rest)
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The last component of a path.
pub fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().filter(|name| !name.is_empty()).unwrap_or(path)
}

/// An object's name without its folder, Cargo's hash or a library's version.
pub fn stable_object(path: &str) -> String {
    let name = base_name(path);
    let (stem, extension) = name
        .split_once(".so.")
        .or(name.strip_suffix(".so").zip(Some("")))
        .map_or((name, ""), |(stem, _)| (stem, ".so"));
    let stem =
        stem.rsplit_once('-').filter(|(_, hash)| hash.len() == 16 && is_hex(hash)).map_or(stem, |(stem, _)| stem);
    [stem, extension].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contexts_are_told_from_other_apostrophes() {
        for (name, expected) in [
            ("f", ("f", 1)),
            ("f'2", ("f", 2)),
            ("f'3'g'f", ("f", 3)),
            ("c'b'a", ("c", 1)),
            ("a::b<'_>::c'2", ("a::b<'_>::c", 2)),
            ("X::operator<(X const&)'2", ("X::operator<(X const&)", 2)),
            ("X::operator->()'é", ("X::operator->()", 1)),
            ("f()::'lambda'()::g()'2", ("f()::'lambda'()::g()", 2)),
        ] {
            assert_eq!(split_context(name), expected);
        }
    }

    #[test]
    fn classes_leave_out_return_types_and_parameters() {
        for (name, expected) in [
            ("main", None),
            ("f(std::string)", None),
            ("std::string f<int>(int)", None),
            ("Foo::bar(a::b) const'2", Some("Foo")),
            ("void ns::Foo<a::b, c>::bar<int>(int)", Some("ns::Foo<a::b, c>")),
            ("Foo::operator new(unsigned long)", Some("Foo")),
            ("(anonymous namespace)::Foo::f()", Some("(anonymous namespace)::Foo")),
            ("<a::B as c::D>::e", Some("<a::B as c::D>")),
            ("Cart->total", Some("Cart")),
        ] {
            assert_eq!(class_of(name), expected, "{name}");
        }
    }

    #[test]
    fn stable_names_drop_what_a_rebuild_changes() {
        for (name, expected) in [
            ("f.isra.0.constprop.12'2", "f"),
            ("f.cold", "f"),
            ("Foo::bar(int) [clone .isra.0] [clone .cold]", "Foo::bar(int)"),
            ("a::b::h0123456789abcdef.llvm.8812345", "a::b"),
            ("a::b (.llvm.123)", "a::b"),
            ("core[8a1f0b3c92d7e645]::sort::<[u8]>", "core::sort::<[u8]>"),
            ("memcpy@@GLIBC_2.14", "memcpy@@GLIBC_2.14"),
            ("main.main", "main.main"),
        ] {
            assert_eq!(stable_name(name), expected);
        }
        assert_eq!(stable_object("/a/deps/bench-0123456789abcdef"), "bench");
        assert_eq!(stable_object("/lib/libz.so.1.2.13"), "libz.so");
    }
}
