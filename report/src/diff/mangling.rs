//! Rust's two manglings spell one function differently, and only the newer one tells its generic instances apart.

use crate::names::top_level;

/// Keys, from the strictest on, of which the spellings of one function share at least one.
pub const KEYS: [fn(&str) -> Option<String>; 3] = [with_arguments, without_arguments, by_trait];

/// `f::<T>::{closure#1}` as `f<T>::{{closure}}`. A C++ name has parameters, and a C name no scope.
fn with_arguments(name: &str) -> Option<String> {
    let is_rust = name.contains("::") && top_level(name).all(|at| name.as_bytes()[at] != b'(');
    let mut pieces = Some(name).filter(|_| is_rust)?.split("{closure#");
    let start = pieces.next().unwrap_or_default().to_owned();
    let name = pieces.fold(start, |name, rest| name + "{{closure}}" + rest.split_once('}').map_or(rest, |it| it.1));
    Some(
        name.replace("::<", "<")
            .replace("<impl ", "::<impl ")
            .replace("{shim:vtable#0}", "{{vtable.shim}}")
            .replace("::{{vtable", "{{vtable"),
    )
}

/// `<m::Parser<u64>>::run` and `m::Parser<T>::run` as `m::Parser::run`; `m::<impl Trait for T>::f` as `T as Trait::f`.
fn without_arguments(name: &str) -> Option<String> {
    let (mut bare, mut depth, mut previous) = (String::new(), 0, ' ');
    for character in with_arguments(name)?.chars() {
        match character {
            '<' if depth > 0 || previous.is_alphanumeric() || previous == '_' => depth += 1,
            '>' if depth > 0 && previous != '-' => depth -= 1,
            _ if depth == 0 => bare.push(character),
            _ => {}
        }
        previous = character;
    }
    if let Some((implemented, method)) = bare.split_once("<impl ").and_then(|(_, rest)| rest.split_once(">::")) {
        let owner = implemented.split_once(" for ").map(|(of, kind)| format!("{kind} as {of}"));
        bare = format!("{}::{method}", owner.as_deref().unwrap_or(implemented));
    }
    Some(bare.replace(['<', '>'], ""))
}

/// The older mangling leaves the type of `impl<T> Trait for &T` or `impl<T> [T]` open, where the newer one fills it in.
fn by_trait(name: &str) -> Option<String> {
    let bare = without_arguments(name)?;
    let method = bare.split_once(" as ").or_else(|| bare.rsplit_once("]::"))?.1;
    Some(method.into())
}

/// Whether a name holds a type parameter such as `T`, and so may stand for many instances.
pub fn is_generic(name: &str) -> bool {
    name.split(|character: char| !character.is_alphanumeric()).any(|word| matches!(word.as_bytes(), [b'A'..=b'Z']))
}
