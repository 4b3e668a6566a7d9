//! The grammar of names.

use super::Piece::{self, Text};
use super::expressions::operator;
use super::parser::Parser;
use super::{Id, Node};

/// The code after `S`, the class's own name, and its short and full spellings.
const ABBREVIATIONS: [(&str, &str, &str, &str); 6] = [
    ("a", "allocator", "std::allocator", "std::allocator"),
    ("b", "basic_string", "std::basic_string", "std::basic_string"),
    ("s", "basic_string", "std::string", "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"),
    ("i", "basic_istream", "std::istream", "std::basic_istream<char, std::char_traits<char> >"),
    ("o", "basic_ostream", "std::ostream", "std::basic_ostream<char, std::char_traits<char> >"),
    ("d", "basic_iostream", "std::iostream", "std::basic_iostream<char, std::char_traits<char> >"),
];

impl<'a> Parser<'a> {
    /// A name, and the qualifiers that follow its parameters if it is a method's.
    pub(super) fn name(&mut self) -> Option<(Id, String)> {
        if self.eat("N") {
            return self.nested_name();
        }
        if self.eat("Z") {
            return self.nested(Self::local_name);
        }
        let substituted = self.peek(0) == b'S' && self.peek(1) != b't';
        let name = if substituted {
            self.substitution(false)?
        } else if self.eat("St") {
            let (std, name) = (self.text("std"), self.unqualified_name()?);
            self.add(Node::Scoped(std, name))
        } else {
            self.unqualified_name()?
        };
        if self.peek(0) == b'I' && !substituted {
            self.remember(name);
        }
        Some((self.with_arguments(name)?, String::new()))
    }

    fn nested_name(&mut self) -> Option<(Id, String)> {
        let qualifiers = self.qualifiers().concat() + self.reference_qualifier();
        let mut prefix = None;
        while !self.eat("E") {
            let remembered = self.peek(0) == b'S';
            let longer = match (self.peek(0), self.peek(1), prefix) {
                (b'M', _, Some(_)) if self.eat("M") => continue,
                (b'S', b't', None) if self.eat("St") => self.text("std"),
                (b'S', _, None) => self.substitution(true)?,
                (b'T', _, None) => self.template_parameter()?,
                (b'D', b't' | b'T', None) => self.decltype()?,
                (b'I', _, Some(prefix)) => self.with_arguments(prefix)?,
                (_, _, None) => self.unqualified_name()?,
                (_, _, Some(prefix)) => self.unqualified_name().map(|name| self.add(Node::Scoped(prefix, name)))?,
            };
            if !remembered && self.peek(0) != b'E' {
                self.remember(longer);
            }
            prefix = Some(longer);
        }
        Some((prefix?, qualifiers))
    }

    fn local_name(&mut self) -> Option<(Id, String)> {
        let mut function = self.encoding()?;
        self.expect("E")?;
        if let Node::Encoding(_, signature) = self.nodes[function.0]
            && let Node::Function { result, .. } = &mut self.nodes[signature.0]
        {
            // It would read as the return type of the inner name.
            *result = None;
        }
        if self.eat("d") {
            let argument = self.index(10).map(|index| self.text(format!("{{default arg#{}}}", index + 1)))?;
            function = self.add(Node::Local(function, argument));
        }
        let (inner, qualifiers) =
            if self.eat("s") { (self.text("string literal"), String::new()) } else { self.name()? };
        self.skip_discriminator();
        Some((self.add(Node::Local(function, inner)), qualifiers))
    }

    fn skip_discriminator(&mut self) {
        if self.peek(2).is_ascii_digit() && self.eat("__") {
            self.index(10);
        } else if self.peek(0) == b'_' && self.peek(1).is_ascii_digit() {
            self.take(2);
        }
    }

    pub(super) fn unqualified_name(&mut self) -> Option<Id> {
        let mut name = match self.peek(0) {
            b'0'..=b'9' => self.identifier()?,
            b'L' if self.eat("L") => self.identifier().inspect(|_| self.skip_discriminator())?,
            b'U' if self.eat("Ut") => {
                self.index(10).map(|index| self.text(format!("{{unnamed type#{}}}", index + 1)))?
            }
            b'U' if self.eat("Ul") => {
                let parameters = self.parameters()?;
                self.expect("E")?;
                self.index(10).map(|index| self.add(Node::Lambda(parameters, index + 1)))?
            }
            b'C' | b'D' => self.structor()?,
            _ => self.operator_name()?,
        };
        while self.eat("B") {
            let pieces = [Piece::Node(name), Text("[abi:"), Text(self.source_name()?), Text("]")];
            let tagged = self.sequence(pieces);
            name =
                if matches!(self.nodes[name.0], Node::Structor(_)) { self.add(Node::Structor(tagged)) } else { tagged };
        }
        Some(name)
    }

    fn structor(&mut self) -> Option<Id> {
        let inherited = self.rest.starts_with("CI");
        let code =
            self.take(2 + usize::from(inherited)).filter(|code| code.ends_with(|last: char| last.is_ascii_digit()))?;
        if inherited {
            self.any_type()?;
        }
        let name = self.sequence([Text(if code.starts_with('D') { "~" } else { "" }), Text(self.last_name)]);
        Some(self.add(Node::Structor(name)))
    }

    fn operator_name(&mut self) -> Option<Id> {
        let pieces = match self.take(2)? {
            "cv" => {
                let outer = std::mem::replace(&mut self.in_conversion, true);
                let target = self.any_type()?;
                self.in_conversion = outer;
                return Some(self.add(Node::Conversion(target)));
            }
            "li" => [Text("operator\"\" "), Text(self.source_name()?)],
            code => {
                let symbol = operator(code)?.0.trim_end();
                [Text(if symbol.starts_with(char::is_alphabetic) { "operator " } else { "operator" }), Text(symbol)]
            }
        };
        Some(self.sequence(pieces))
    }

    fn identifier(&mut self) -> Option<Id> {
        let name = self.source_name()?;
        self.last_name = if name.starts_with("_GLOBAL__N") { "(anonymous namespace)" } else { name };
        Some(self.text(self.last_name))
    }

    pub(super) fn source_name(&mut self) -> Option<&'a str> {
        let length = self.take_while(|byte| byte.is_ascii_digit()).parse().ok()?;
        self.take(length)
    }

    /// `in_prefix` tells that a constructor may follow, which needs its class spelt out.
    pub(super) fn substitution(&mut self, in_prefix: bool) -> Option<Id> {
        self.expect("S")?;
        let Some(&(_, own, short, full)) = ABBREVIATIONS.iter().find(|(code, ..)| self.eat(code)) else {
            let index = self.index(36)?;
            return self.substitutions.get(index).copied();
        };
        self.last_name = own;
        Some(self.text(if in_prefix && matches!(self.peek(0), b'C' | b'D') { full } else { short }))
    }

    /// Applies `template` to the arguments that follow, if any do.
    pub(super) fn with_arguments(&mut self, template: Id) -> Option<Id> {
        if !self.eat("I") {
            return Some(template);
        }
        let outer = (self.last_name, std::mem::take(&mut self.in_conversion));
        let arguments = self.until("E", Self::template_argument)?;
        (self.last_name, self.in_conversion) = outer;
        Some(self.add(Node::Template(template, arguments)))
    }

    pub(super) fn template_argument(&mut self) -> Option<Id> {
        if self.eat("X") {
            self.expression().filter(|_| self.eat("E"))
        } else if self.eat("J") || self.eat("I") {
            let members = self.nested(|parser| parser.until("E", Self::template_argument))?;
            Some(self.add(Node::Pack(members)))
        } else if self.eat("Tn") {
            // Clang declares the type of some parameters before their argument.
            self.any_type().and_then(|_| self.nested(Self::template_argument))
        } else if self.peek(0) == b'L' {
            self.expression()
        } else {
            self.any_type()
        }
    }

    pub(super) fn template_parameter(&mut self) -> Option<Id> {
        self.expect("T")?;
        self.index(10).map(|index| self.add(Node::Parameter(index)))
    }
}
