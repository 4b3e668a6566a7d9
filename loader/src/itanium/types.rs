//! The grammar of types.

use super::Piece::{self, Text};
use super::parser::Parser;
use super::{Id, Node};

#[rustfmt::skip]
const BUILTINS: [(&str, &str); 32] = [
    ("v", "void"), ("b", "bool"), ("c", "char"), ("a", "signed char"), ("h", "unsigned char"), ("w", "wchar_t"),
    ("s", "short"), ("t", "unsigned short"), ("i", "int"), ("j", "unsigned int"), ("l", "long"),
    ("m", "unsigned long"), ("x", "long long"), ("y", "unsigned long long"), ("n", "__int128"),
    ("o", "unsigned __int128"), ("f", "float"), ("d", "double"), ("e", "long double"), ("g", "__float128"),
    ("z", "..."), ("Du", "char8_t"), ("Ds", "char16_t"), ("Di", "char32_t"), ("Dh", "half"), ("Df", "decimal32"),
    ("Dd", "decimal64"), ("De", "decimal128"), ("Da", "auto"), ("Dc", "decltype(auto)"),
    ("Dn", "decltype(nullptr)"), ("DF16b", "std::bfloat16_t"),
];

impl Parser<'_> {
    pub(super) fn any_type(&mut self) -> Option<Id> {
        let may_be_builtin = self.peek(0).is_ascii_lowercase() || self.peek(0) == b'D';
        if may_be_builtin && let Some((_, name)) = BUILTINS.iter().find(|(code, _)| self.eat(code)) {
            return Some(self.add(Node::Builtin(name)));
        }
        if self.eat("DF") {
            let bits = self.take_while(|byte| byte.is_ascii_digit());
            let extended = self.take(1)?.trim_matches('_');
            return Some(self.text(format!("_Float{bits}{extended}")));
        }
        let compound = if self.peek(0) == b'S' && self.peek(1) != b't' {
            let earlier = self.substitution(false)?;
            if self.peek(0) != b'I' {
                return Some(earlier);
            }
            self.nested(|parser| parser.with_arguments(earlier))?
        } else {
            self.nested(Self::compound_type)?
        };
        Some(self.remember(compound))
    }

    fn compound_type(&mut self) -> Option<Id> {
        let node = match (self.peek(0), self.peek(1)) {
            (b'r' | b'V' | b'K' | b'F', _) | (b'D', b'o') => return self.qualified_type(),
            (b'D', b't' | b'T') => return self.decltype(),
            (b'T', _) => return self.parameter_type(),
            _ if self.eat("P") => Node::Pointer(self.any_type()?),
            _ if self.eat("R") => Node::Reference { target: self.any_type()?, rvalue: false },
            _ if self.eat("O") => Node::Reference { target: self.any_type()?, rvalue: true },
            _ if self.eat("C") => Node::Qualified(self.any_type()?, " _Complex"),
            _ if self.eat("M") => Node::MemberPointer { class: self.any_type()?, member: self.any_type()? },
            _ if self.eat("A") => Node::Array { length: self.dimension()?, element: self.any_type()? },
            _ if self.eat("Dp") => Node::Expansion(self.any_type()?),
            _ if self.eat("Dv") => {
                let (length, element) = (self.dimension()?, self.any_type()?);
                Node::Sequence(vec![Piece::Node(element), Text(" __vector("), Piece::Node(length), Text(")")])
            }
            _ if self.eat("u") => {
                let vendors = self.source_name().map(|name| self.text(name))?;
                return self.with_arguments(vendors);
            }
            (b'N' | b'Z' | b'S' | b'0'..=b'9', _) => return Some(self.name()?.0),
            _ => return None,
        };
        Some(self.add(node))
    }

    fn parameter_type(&mut self) -> Option<Id> {
        let parameter = self.template_parameter()?;
        if self.peek(0) != b'I' || self.in_conversion {
            return Some(parameter);
        }
        self.remember(parameter);
        self.with_arguments(parameter)
    }

    fn qualified_type(&mut self) -> Option<Id> {
        let qualifiers = self.qualifiers();
        let exceptions = if self.eat("Do") { " noexcept" } else { "" };
        if !self.eat("F") {
            let plain = self.any_type()?;
            return Some(qualifiers.into_iter().fold(plain, |inner, word| self.add(Node::Qualified(inner, word))));
        }
        self.eat("Y");
        let (result, parameters) = (Some(self.any_type()?), self.parameters()?);
        let qualifiers = [exceptions, &qualifiers.concat(), self.reference_qualifier()].concat();
        self.expect("E")?;
        Some(self.add(Node::Function { result, parameters, qualifiers }))
    }

    /// In the order in which they are printed.
    pub(super) fn qualifiers(&mut self) -> Vec<&'static str> {
        let all = [("r", " restrict"), ("V", " volatile"), ("K", " const")].into_iter();
        let mut present: Vec<_> = all.filter(|(code, _)| self.eat(code)).map(|(_, word)| word).collect();
        present.reverse();
        present
    }

    pub(super) fn reference_qualifier(&mut self) -> &'static str {
        [("R", " &"), ("O", " &&")].into_iter().find(|(code, _)| self.eat(code)).map_or("", |(_, word)| word)
    }

    pub(super) fn parameters(&mut self) -> Option<Vec<Id>> {
        let mut types = Vec::new();
        while !matches!((self.peek(0), self.peek(1)), (0 | b'E' | b'.', _) | (b'R' | b'O', b'E')) {
            types.push(self.any_type()?);
        }
        if matches!(self.nodes[types.first()?.0], Node::Builtin("void")) {
            types.remove(0);
        }
        Some(types)
    }

    fn dimension(&mut self) -> Option<Id> {
        let digits = self.take_while(|byte| byte.is_ascii_digit());
        let length = if digits.is_empty() && self.peek(0) != b'_' { self.expression()? } else { self.text(digits) };
        self.expect("_").map(|()| length)
    }

    pub(super) fn decltype(&mut self) -> Option<Id> {
        self.take(2)?;
        let expression = self.expression().filter(|_| self.eat("E"))?;
        Some(self.sequence([Text("decltype ("), Piece::Node(expression), Text(")")]))
    }
}
