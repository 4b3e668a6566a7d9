//! Ever shorter forms of a function's name. Template arguments and parameters go first, and its own name last.

use crate::names::{split_context, top_level};

/// How the standard libraries spell what people know by a shorter name.
const ALIASES: [(&str, &str); 6] = [
    ("std::__cxx11::", "std::"),
    ("std::__1::", "std::"),
    ("std::basic_string<char, std::char_traits<char>, std::allocator<char> >", "std::string"),
    ("std::basic_string_view<char, std::char_traits<char> >", "std::string_view"),
    ("[abi:cxx11]", ""),
    ("(anonymous namespace)", "(anon)"),
];

/// No more scopes or callers than these would fit on a screen.
const MOST_PIECES: usize = 6;

/// The forms of `name`, roughly from the longest to the shortest. The first is `name` itself.
pub fn forms(name: &str) -> Vec<String> {
    let (function, mut rest) = (split_context(name).0, name);
    let mut context = String::new();
    for _ in 0..MOST_PIECES {
        rest = rest.get(split_context(rest).0.len() + 1..).unwrap_or_default();
        let piece = Some(split_context(rest).0).filter(|piece| !piece.is_empty());
        context.extend(piece.and_then(|piece| forms_of_function(piece).pop()).map(|short| format!("'{short}")));
    }
    [name.to_owned()].into_iter().chain(forms_of_function(function).into_iter().map(|form| form + &context)).collect()
}

fn forms_of_function(name: &str) -> Vec<String> {
    if let Some(digits) = name.strip_prefix("0x") {
        return vec![format!("0x{}", digits.trim_start_matches('0'))];
    }
    let familiar = ALIASES.iter().fold(name.to_owned(), |name, (long, short)| name.replace(long, short));
    let inner = without_inner_scopes(without_return_type(&familiar));
    let mut forms = vec![familiar, inner.clone()];
    forms.extend([2, 1, 0].map(|depth| fold(&inner, depth, true)));
    let folded = fold(&inner, 0, false);
    let (scopes, own) = split_scopes(&folded);
    let last_scopes = |count: usize| format!("…::{}::{own}", scopes[scopes.len() - count..].join("::"));
    forms.push(folded.clone());
    forms.extend((1..scopes.len().min(MOST_PIECES)).rev().map(last_scopes));
    let bare = |text: &str| text.replace("::<…>", "").replace("<…>", "").replace("(…)", "").replace(" const", "");
    let own = bare(own.split(" [clone ").next().unwrap_or(own));
    forms.extend(scopes.last().map(|scope| format!("{}::{own}", type_of(&bare(scope)))));
    forms.push(own);
    forms
}

/// Only the name of a template has its return type.
fn without_return_type(name: &str) -> &str {
    let is_parameters = |&at: &usize| name.as_bytes()[at] == b'(' && !name[at..].starts_with("(anon)");
    let Some(head) = top_level(name).find(is_parameters).map(|at| &name[..at]).filter(|it| it.ends_with('>')) else {
        return name;
    };
    let end = head.find("operator").unwrap_or(head.len());
    let space = top_level(head).filter(|&at| at < end && head.as_bytes()[at] == b' ').last();
    space.filter(|_| !head.contains("thunk to ")).map_or(name, |at| &name[at + 1..])
}

/// `f(a::B, c::d::E)` as `f(B, E)`.
fn without_inner_scopes(name: &str) -> String {
    let (mut outside, mut short) = (top_level(name).peekable(), String::new());
    for (at, character) in name.char_indices() {
        while outside.next_if(|&next| next < at).is_some() {}
        short.push(character);
        if outside.peek() != Some(&at) && !name[at + character.len_utf8()..].starts_with(['<', '{']) {
            let scope = short.strip_suffix("::").filter(|before| before.ends_with(is_word));
            short.truncate(scope.map_or(short.len(), |before| before.trim_end_matches(is_word).len()));
        }
    }
    short
}

pub fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Puts `…` for the template arguments that are more than `depth` deep, and for parameters unless they are kept.
fn fold(name: &str, depth: usize, keeps_parameters: bool) -> String {
    // For each open bracket, whether it holds arguments; and how many were open where the present fold began.
    let (mut short, mut open, mut folded_at) = (String::new(), Vec::new(), None);
    let mut arguments = 0;
    for (at, character) in name.char_indices() {
        let (before, after) = (&name[..at], &name[at + character.len_utf8()..]);
        let is_operator =
            || before.trim_end_matches(['<', '>', '=', '-']).ends_with("operator") || before.ends_with('-');
        if matches!(character, '>' | ')') && (character == ')' || !is_operator()) {
            arguments -= usize::from(open.pop() == Some(true));
            folded_at.take_if(|folded_at| *folded_at == open.len());
        }
        short.extend(folded_at.is_none().then_some(character));
        // Rust's `<Type as Trait>` and `<impl Type>` name the function's scope.
        let holds_arguments = character == '<'
            && !after.starts_with("impl ")
            && (before.ends_with(is_word) || before.ends_with([':', ')']) || before.ends_with("< "));
        if character == '(' || character == '<' && !is_operator() {
            arguments += usize::from(holds_arguments);
            let is_parameters = character == '(' && !after.starts_with(')') && !after.starts_with("anon)");
            let is_folded = holds_arguments && arguments > depth || is_parameters && !keeps_parameters && at > 0;
            if is_folded && folded_at.is_none() {
                folded_at = Some(open.len());
                short.push('…');
            }
            open.push(holds_arguments);
        }
    }
    short
}

/// A name's scopes and the rest. A closure has no name of its own, so that of its function counts as part of it.
fn split_scopes(name: &str) -> (Vec<&str>, &str) {
    let is_separator = |&at: &usize| name.as_bytes()[at..].starts_with(b"::") && !name[at..].starts_with("::<…>");
    let (mut scopes, mut start) = (Vec::new(), 0);
    for at in top_level(name).filter(is_separator).filter(|&at| !name[..at].ends_with(':')) {
        if name[start..].starts_with("operator") || name[at + 2..].starts_with(['{', '\'']) {
            break;
        }
        scopes.push(&name[start..at]);
        start = at + 2;
    }
    (scopes, &name[start..])
}

/// The type in Rust's `<Type as Trait>`, `<Type>` or `<impl Trait for Type>`.
fn type_of(scope: &str) -> &str {
    let Some(inner) = scope.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) else { return scope };
    inner.trim_start_matches("impl ").split(" as ").next().and_then(|it| it.rsplit(" for ").next()).unwrap_or(inner)
}
