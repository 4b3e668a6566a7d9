//! The parser's state, and the grammar's top level. Methods are named after the ABI's productions.

use super::Piece::{self, Text};
use super::{DEEPEST, Id, Node};
use std::borrow::Cow;

pub(super) struct Parser<'a> {
    pub(super) rest: &'a str,
    pub(super) nodes: Vec<Node<'a>>,
    pub(super) substitutions: Vec<Id>,
    /// The newest identifier outside template arguments, which is what a constructor is called.
    pub(super) last_name: &'a str,
    /// Whether the type of an `operator T` is being read, so that arguments after `T` belong to the operator.
    pub(super) in_conversion: bool,
    depth: usize,
    /// Productions that may still be tried. One of them backtracks, which could otherwise take for ever.
    fuel: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn parse(mangled: &'a str) -> Option<(Vec<Node<'a>>, Id)> {
        let rest = mangled.strip_prefix("_Z")?;
        let (nodes, substitutions) = (Vec::with_capacity(rest.len()), Vec::new());
        let fuel = 8 * rest.len();
        let mut parser = Self { rest, nodes, substitutions, last_name: "", in_conversion: false, depth: 0, fuel };
        let mut pieces = vec![Piece::Node(parser.encoding()?)];
        while !parser.rest.is_empty() {
            pieces.extend([Text(" [clone "), Text(parser.clone_suffix()?), Text("]")]);
        }
        let root = parser.add(Node::Sequence(pieces));
        Some((parser.nodes, root))
    }

    /// `.isra`, with any `.0` after it.
    fn clone_suffix(&mut self) -> Option<&'a str> {
        let start = self.rest;
        self.expect(".")?;
        self.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        while self.peek(1).is_ascii_digit() && self.eat(".") {
            self.take_while(|byte| byte.is_ascii_digit());
        }
        Some(&start[..start.len() - self.rest.len()])
    }

    pub(super) fn encoding(&mut self) -> Option<Id> {
        self.nested(
            |parser| if matches!(parser.peek(0), b'T' | b'G') { parser.special_name() } else { parser.entity() },
        )
    }

    fn entity(&mut self) -> Option<Id> {
        let (name, qualifiers) = self.name()?;
        if matches!(self.peek(0), 0 | b'E' | b'.') {
            return Some(name);
        }
        let result = if self.has_result(name) { Some(self.any_type()?) } else { None };
        let parameters = self.parameters()?;
        let function = self.add(Node::Function { result, parameters, qualifiers });
        Some(self.add(Node::Encoding(name, function)))
    }

    fn has_result(&self, name: Id) -> bool {
        let Node::Template(template, _) = self.nodes[last_part(&self.nodes, name).0] else { return false };
        !matches!(self.nodes[last_part(&self.nodes, template).0], Node::Structor(_) | Node::Conversion(_))
    }

    fn special_name(&mut self) -> Option<Id> {
        let (what, subject) = match self.take(2)? {
            "TV" => ("vtable for ", self.any_type()?),
            "TT" => ("VTT for ", self.any_type()?),
            "TI" => ("typeinfo for ", self.any_type()?),
            "TS" => ("typeinfo name for ", self.any_type()?),
            "TH" => ("TLS init function for ", self.name()?.0),
            "TW" => ("TLS wrapper function for ", self.name()?.0),
            "GV" => ("guard variable for ", self.name()?.0),
            "GT" if self.eat("t") => ("transaction clone for ", self.encoding()?),
            "GT" if self.eat("n") => ("non-transaction clone for ", self.encoding()?),
            "Th" => ("non-virtual thunk to ", self.call_offset("h").and_then(|()| self.encoding())?),
            "Tv" => ("virtual thunk to ", self.call_offset("v").and_then(|()| self.encoding())?),
            "Tc" => {
                (0..2).try_for_each(|_| self.take(1).and_then(|kind| self.call_offset(kind)))?;
                ("covariant return thunk to ", self.encoding()?)
            }
            "TC" => {
                let whole = self.any_type()?;
                self.call_offset("h")?;
                let pieces = [Piece::Node(self.any_type()?), Text("-in-"), Piece::Node(whole)];
                ("construction vtable for ", self.sequence(pieces))
            }
            _ => return None,
        };
        Some(self.sequence([Text(what), Piece::Node(subject)]))
    }

    fn call_offset(&mut self, kind: &str) -> Option<()> {
        (0..if kind == "v" { 2 } else { 1 }).try_for_each(|_| {
            self.take_while(|byte| byte == b'n' || byte.is_ascii_digit());
            self.expect("_")
        })
    }

    /// Runs a production that may recur.
    pub(super) fn nested<T>(&mut self, production: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.fuel = self.fuel.checked_sub(1)?;
        self.depth += 1;
        let outcome = if self.depth > DEEPEST { None } else { production(self) };
        self.depth -= 1;
        outcome
    }

    /// Repeats a production up to `end`, which is consumed.
    pub(super) fn until(&mut self, end: &str, production: fn(&mut Self) -> Option<Id>) -> Option<Vec<Id>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(production(self)?);
        }
        Some(items)
    }

    pub(super) fn add(&mut self, node: Node<'a>) -> Id {
        self.nodes.push(node);
        Id(self.nodes.len() - 1)
    }

    pub(super) fn text(&mut self, text: impl Into<Cow<'a, str>>) -> Id {
        self.add(Node::Name(text.into()))
    }

    pub(super) fn sequence(&mut self, pieces: impl Into<Vec<Piece<'a>>>) -> Id {
        self.add(Node::Sequence(pieces.into()))
    }

    /// Lets a later `S_` stand for this node.
    pub(super) fn remember(&mut self, id: Id) -> Id {
        self.substitutions.push(id);
        id
    }

    /// The byte `ahead` of the next, or 0 past the end.
    pub(super) fn peek(&self, ahead: usize) -> u8 {
        self.rest.as_bytes().get(ahead).copied().unwrap_or(0)
    }

    pub(super) fn eat(&mut self, prefix: &str) -> bool {
        self.expect(prefix).is_some()
    }

    pub(super) fn expect(&mut self, prefix: &str) -> Option<()> {
        self.rest = self.rest.strip_prefix(prefix)?;
        Some(())
    }

    pub(super) fn take(&mut self, length: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let length = self.rest.bytes().take_while(|&byte| byte.is_ascii() && wanted(byte)).count();
        self.take(length).unwrap_or_default()
    }

    /// `_` is 0, `0_` is 1, and so on.
    pub(super) fn index(&mut self, radix: u32) -> Option<usize> {
        let digits = self.take_while(|byte| !byte.is_ascii_lowercase() && char::from(byte).is_digit(radix));
        self.expect("_")?;
        if digits.is_empty() { Some(0) } else { Some(u32::from_str_radix(digits, radix).ok()? as usize + 1) }
    }
}

/// The name after the last `::`.
pub(super) fn last_part(nodes: &[Node<'_>], mut name: Id) -> Id {
    while let Node::Scoped(_, inner) | Node::Local(_, inner) = nodes[name.0] {
        name = inner;
    }
    name
}
