//! Prints a parsed name. A C++ type wraps around what it declares, so each node has a left and a right half.

use super::parser::last_part;
use super::{DEEPEST, Id, Node, Piece};

/// Substitutions can double a name again and again, so the work is bounded.
const MOST_STEPS: usize = 1 << 20;
const LONGEST: usize = 1 << 20;

pub(super) fn print(nodes: &[Node<'_>], root: Id) -> Option<String> {
    let mut printer = Printer { nodes, ..Printer::default() };
    printer.whole(root, Scope::Outside)?;
    Some(printer.text)
}

/// What template parameters mean.
#[derive(Clone, Copy)]
enum Scope {
    Outside,
    /// In a lambda's signature they are its `auto` parameters.
    Lambda,
    /// A place in [`Printer::templates`].
    Template(usize),
}

/// The state of the pack expansion that is being printed.
#[derive(Clone, Copy)]
struct Expanding {
    index: usize,
    /// Known once a pack has been met.
    length: Option<usize>,
}

#[derive(Default)]
struct Printer<'a> {
    nodes: &'a [Node<'a>],
    text: String,
    /// Whether the last thing done to the text was to remove a comma.
    dropped_comma: bool,
    /// The arguments of function templates, each with the scope that they were written in.
    templates: Vec<(&'a [Id], Scope)>,
    expanding: Option<Expanding>,
    depth: usize,
    steps: usize,
}

impl<'a> Printer<'a> {
    fn whole(&mut self, id: Id, scope: Scope) -> Option<()> {
        self.half(id, scope, Self::left)?;
        self.half(id, scope, Self::right)
    }

    fn half(&mut self, id: Id, scope: Scope, print: fn(&mut Self, &'a Node<'a>, Scope) -> Option<()>) -> Option<()> {
        (self.depth, self.steps) = (self.depth + 1, self.steps + 1);
        if self.depth > DEEPEST || self.steps > MOST_STEPS || self.text.len() > LONGEST {
            return None;
        }
        let (node, scope) = self.resolve(id, scope)?;
        print(self, node, scope)?;
        self.depth -= 1;
        Some(())
    }

    /// Replaces a template parameter by its argument, or by the current member if that is a pack.
    fn resolve(&mut self, mut id: Id, mut scope: Scope) -> Option<(&'a Node<'a>, Scope)> {
        while let (Node::Parameter(index), Scope::Template(template)) = (&self.nodes[id.0], scope) {
            let (arguments, outer) = self.templates[template];
            (id, scope) = (*arguments.get(*index)?, outer);
            if let (Node::Pack(members), Some(expanding)) = (&self.nodes[id.0], &mut self.expanding) {
                expanding.length.get_or_insert(members.len());
                id = members.get(expanding.index).copied().unwrap_or(id);
            }
        }
        Some((&self.nodes[id.0], scope))
    }

    fn left(&mut self, node: &'a Node<'a>, scope: Scope) -> Option<()> {
        match *node {
            Node::Name(ref name) => self.push(name),
            Node::Builtin(name) => self.push(name),
            Node::Structor(name) => self.whole(name, scope),
            Node::Conversion(target) => self.push("operator ").and_then(|()| self.whole(target, scope)),
            Node::Lambda(ref parameters, number) => {
                self.push("{lambda(")?;
                self.list(parameters, Scope::Lambda)?;
                self.push(&format!(")#{number}}}"))
            }
            Node::Scoped(outer, inner) | Node::Local(outer, inner) => {
                self.whole(outer, scope)?;
                self.push("::")?;
                self.whole(inner, scope)
            }
            Node::Template(name, ref arguments) => self.template(name, arguments, scope),
            Node::Encoding(name, signature) => self.encoding(name, signature, scope),
            Node::Function { result, .. } => result.map_or(Some(()), |result| self.result(result, scope)),
            Node::Qualified(inner, word) => {
                self.half(inner, scope, Self::left)?;
                if self.text.ends_with(word) { Some(()) } else { self.push(word) }
            }
            Node::Pointer(_) | Node::Reference { .. } | Node::MemberPointer { .. } => self.open_pointer(node, scope),
            Node::Array { element, .. } => self.half(element, scope, Self::left),
            Node::Parameter(index) if matches!(scope, Scope::Lambda) => self.push(&format!("auto:{}", index + 1)),
            Node::Parameter(_) => None,
            Node::Pack(ref members) => self.list(members, scope),
            Node::Expansion(pattern) => self.expansion(pattern, scope),
            Node::PackLength(pack) => {
                let outer = self.expanding.take();
                let length = if let Node::Pack(members) = self.resolve(pack, scope)?.0 { members.len() } else { 0 };
                self.expanding = outer;
                self.push(&length.to_string())
            }
            Node::Sequence(ref pieces) => pieces.iter().try_for_each(|piece| self.piece(piece, scope)),
        }
    }

    fn right(&mut self, node: &'a Node<'a>, scope: Scope) -> Option<()> {
        match *node {
            Node::Function { result, ref parameters, ref qualifiers } => {
                self.push("(")?;
                self.list(parameters, scope)?;
                self.push(")")?;
                self.push(qualifiers)?;
                result.map_or(Some(()), |result| self.half(result, scope, Self::right))
            }
            Node::Qualified(inner, _) => self.half(inner, scope, Self::right),
            Node::Pointer(_) | Node::Reference { .. } | Node::MemberPointer { .. } => {
                let (target, scope, _) = self.pointer(node, scope)?;
                if !self.opening(target, scope)?.is_empty() {
                    self.push(")")?;
                }
                self.half(target, scope, Self::right)
            }
            Node::Array { length, element } => {
                self.push(if self.text.ends_with(']') { "[" } else { " [" })?;
                self.whole(length, scope)?;
                self.push("]")?;
                self.half(element, scope, Self::right)
            }
            _ => Some(()),
        }
    }

    fn encoding(&mut self, name: Id, signature: Id, outer: Scope) -> Option<()> {
        let (mut inner, mut name_scope) = (outer, outer);
        if let Node::Template(template, arguments) = &self.nodes[last_part(self.nodes, name).0] {
            inner = Scope::Template(self.templates.len());
            self.templates.push((arguments, outer));
            if matches!(self.nodes[last_part(self.nodes, *template).0], Node::Conversion(_)) {
                name_scope = inner;
            }
        }
        let expanding = self.expanding.take();
        self.half(signature, inner, Self::left)?;
        self.whole(name, name_scope)?;
        self.half(signature, inner, Self::right)?;
        self.expanding = expanding;
        Some(())
    }

    /// The left half of a return type, and a space unless that half has opened a bracket.
    fn result(&mut self, result: Id, scope: Scope) -> Option<()> {
        self.half(result, scope, Self::left)?;
        let length = self.text.len();
        self.half(result, scope, Self::right)?;
        let wraps = self.text.len() > length;
        self.text.truncate(length);
        self.push(if wraps { "" } else { " " })
    }

    fn template(&mut self, name: Id, arguments: &[Id], scope: Scope) -> Option<()> {
        self.whole(name, scope)?;
        self.push(if self.text.ends_with('<') { " <" } else { "<" })?;
        self.list(arguments, scope)?;
        // Binutils leaves out the space after an empty pack.
        self.push(if self.text.ends_with('>') && !self.dropped_comma { " >" } else { ">" })
    }

    /// The target and the symbol of a pointer or reference. References to references collapse.
    fn pointer(&mut self, node: &'a Node<'a>, scope: Scope) -> Option<(Id, Scope, &'static str)> {
        match *node {
            Node::Pointer(target) => Some((target, scope, "*")),
            Node::MemberPointer { member, .. } => Some((member, scope, "::*")),
            Node::Reference { target, rvalue } => Some(match self.resolve(target, scope)? {
                (&Node::Reference { target, rvalue: also }, scope) => {
                    (target, scope, ["&", "&&"][usize::from(rvalue && also)])
                }
                _ => (target, scope, ["&", "&&"][usize::from(rvalue)]),
            }),
            _ => None,
        }
    }

    fn open_pointer(&mut self, node: &'a Node<'a>, scope: Scope) -> Option<()> {
        let (target, target_scope, symbol) = self.pointer(node, scope)?;
        self.half(target, target_scope, Self::left)?;
        let opening = self.opening(target, target_scope)?;
        self.push(opening)?;
        if let Node::MemberPointer { class, .. } = *node {
            self.push(if opening.is_empty() { " " } else { "" })?;
            self.whole(class, scope)?;
        }
        self.push(symbol)
    }

    /// The bracket that a pointer to `target` needs, if any.
    fn opening(&mut self, mut target: Id, mut scope: Scope) -> Option<&'static str> {
        loop {
            self.steps += 1;
            match self.resolve(target, scope)? {
                (&Node::Qualified(inner, _), inner_scope) => (target, scope) = (inner, inner_scope),
                (Node::Function { .. }, _) => return Some("("),
                (Node::Array { .. }, _) => return Some(" ("),
                _ => return Some(""),
            }
        }
    }

    /// Prints the pattern once, which tells how long its pack is, and then for the other members.
    fn expansion(&mut self, pattern: Id, scope: Scope) -> Option<()> {
        let start = self.text.len();
        let outer = self.expanding.replace(Expanding { index: 0, length: None });
        self.whole(pattern, scope)?;
        let length = self.expanding?.length;
        match length {
            None if matches!(self.nodes[pattern.0], Node::Name(_)) => self.push("...")?,
            None => {
                self.text.insert(start, '(');
                self.push(")...")?;
            }
            Some(0) => self.text.truncate(start),
            Some(_) => {}
        }
        for index in 1..length.unwrap_or(0) {
            self.expanding = Some(Expanding { index, length });
            self.push(", ")?;
            self.whole(pattern, scope)?;
        }
        self.expanding = outer;
        Some(())
    }

    /// The commas before empty packs at the end are dropped.
    fn list(&mut self, items: &[Id], scope: Scope) -> Option<()> {
        let mut end = self.text.len();
        for (index, &item) in items.iter().enumerate() {
            self.push(if index == 0 { "" } else { ", " })?;
            let start = self.text.len();
            self.whole(item, scope)?;
            if self.text.len() > start {
                end = self.text.len();
            }
        }
        self.dropped_comma |= self.text.len() > end;
        self.text.truncate(end);
        Some(())
    }

    fn piece(&mut self, piece: &Piece<'_>, scope: Scope) -> Option<()> {
        match *piece {
            Piece::Text(text) => self.push(text),
            Piece::List(ref items) => self.list(items, scope),
            Piece::Operand(id) if !matches!(self.nodes[id.0], Node::Name(_) | Node::Scoped(..)) => {
                self.push("(")?;
                self.whole(id, scope)?;
                self.push(")")
            }
            Piece::Node(id) | Piece::Operand(id) => self.whole(id, scope),
        }
    }

    fn push(&mut self, text: &str) -> Option<()> {
        self.text.push_str(text);
        self.dropped_comma &= text.is_empty();
        (self.text.len() <= LONGEST).then_some(())
    }
}
