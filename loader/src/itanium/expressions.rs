//! The grammar of the expressions in template arguments and `decltype`.

use super::Piece::{self, List, Operand, Text};
use super::parser::Parser;
use super::{Id, Node};

/// The code, the symbol and the number of operands.
#[rustfmt::skip]
const OPERATORS: [(&str, &str, u8); 55] = [
    ("nw", "new", 3), ("na", "new[]", 3), ("dl", "delete ", 1), ("da", "delete[] ", 1), ("aw", "co_await ", 1),
    ("ps", "+", 1), ("ng", "-", 1), ("ad", "&", 1), ("de", "*", 1), ("co", "~", 1), ("nt", "!", 1), ("pp", "++", 1),
    ("mm", "--", 1), ("sz", "sizeof ", 1), ("az", "alignof ", 1), ("tw", "throw ", 1), ("nx", "noexcept", 1),
    ("pl", "+", 2), ("mi", "-", 2), ("ml", "*", 2), ("dv", "/", 2), ("rm", "%", 2), ("an", "&", 2), ("or", "|", 2),
    ("eo", "^", 2), ("aS", "=", 2), ("pL", "+=", 2), ("mI", "-=", 2), ("mL", "*=", 2), ("dV", "/=", 2),
    ("rM", "%=", 2), ("aN", "&=", 2), ("oR", "|=", 2), ("eO", "^=", 2), ("ls", "<<", 2), ("rs", ">>", 2),
    ("lS", "<<=", 2), ("rS", ">>=", 2), ("eq", "==", 2), ("ne", "!=", 2), ("lt", "<", 2), ("gt", ">", 2),
    ("le", "<=", 2), ("ge", ">=", 2), ("ss", "<=>", 2), ("aa", "&&", 2), ("oo", "||", 2), ("cm", ",", 2),
    ("pm", "->*", 2), ("pt", "->", 2), ("dt", ".", 2), ("ds", ".*", 2), ("cl", "()", 2), ("ix", "[]", 2),
    ("qu", "?", 3),
];

const CASTS: [(&str, &str); 4] =
    [("sc", "static_cast<"), ("dc", "dynamic_cast<"), ("cc", "const_cast<"), ("rc", "reinterpret_cast<")];

#[rustfmt::skip]
const INTEGER_SUFFIXES: [(&str, &str); 6] = [
    ("int", ""), ("unsigned int", "u"), ("long", "l"), ("unsigned long", "ul"), ("long long", "ll"),
    ("unsigned long long", "ull"),
];

/// The symbol and the number of operands.
pub(super) fn operator(code: &str) -> Option<(&'static str, u8)> {
    OPERATORS.iter().find(|(other, ..)| *other == code).map(|&(_, symbol, operands)| (symbol, operands))
}

impl<'a> Parser<'a> {
    pub(super) fn expression(&mut self) -> Option<Id> {
        self.nested(|parser| match (parser.peek(0), parser.peek(1)) {
            (b'T', _) => parser.template_parameter(),
            (b'0'..=b'9', _) | (b'o', b'n') => parser.base_name(None),
            _ if parser.eat("L") => parser.literal().filter(|_| parser.eat("E")),
            _ if parser.eat("sr") => parser.unresolved_name(),
            _ if parser.eat("sp") => parser.expression().map(|pattern| parser.add(Node::Expansion(pattern))),
            _ if parser.eat("sZ") => parser.expression().map(|pack| parser.add(Node::PackLength(pack))),
            _ if parser.eat("fpT") => Some(parser.text("this")),
            (b'f', b'p') | (b'f', b'L') if !parser.peek(2).is_ascii_lowercase() => parser.function_parameter(),
            _ => parser.operation().map(|pieces| parser.sequence(pieces)),
        })
    }

    fn function_parameter(&mut self) -> Option<Id> {
        self.take_while(|byte| byte != b'p');
        self.expect("p")?;
        self.qualifiers();
        self.index(10).map(|index| self.text(format!("{{parm#{}}}", index + 1)))
    }

    fn operation(&mut self) -> Option<Vec<Piece<'a>>> {
        let code = self.take(2)?;
        if let Some((_, cast)) = CASTS.iter().find(|(other, _)| *other == code) {
            let (target, value) = (self.any_type()?, self.expression()?);
            return Some(vec![Text(cast), Piece::Node(target), Text(">("), Piece::Node(value), Text(")")]);
        }
        Some(match code {
            "gs" => vec![Text("::"), Piece::Node(self.expression()?)],
            "st" => vec![Text("sizeof ("), Piece::Node(self.any_type()?), Text(")")],
            "at" => vec![Text("alignof ("), Piece::Node(self.any_type()?), Text(")")],
            "il" => vec![Text("{"), self.expressions("E")?, Text("}")],
            "tl" => vec![Piece::Node(self.any_type()?), Text("{"), self.expressions("E")?, Text("}")],
            "cl" => vec![Operand(self.callee()?), Text("("), self.expressions("E")?, Text(")")],
            "cv" => self.conversion()?,
            "nw" | "na" => self.allocation()?,
            "fl" | "fr" | "fL" | "fR" => self.fold(code)?,
            "ad" => vec![Text("&"), Operand(self.addressed()?)],
            "ix" => vec![self.operand()?, Text("["), Piece::Node(self.expression()?), Text("]")],
            "qu" => vec![self.operand()?, Text("?"), self.operand()?, Text(" : "), self.operand()?],
            "gt" => vec![Text("("), self.operand()?, Text(">"), self.operand()?, Text(")")],
            "pp" | "mm" if !self.eat("_") => vec![self.operand()?, Text(operator(code)?.0)],
            _ => match operator(code)? {
                (symbol, 1) => vec![Text(symbol), self.operand()?],
                (symbol, _) => vec![self.operand()?, Text(symbol), self.operand()?],
            },
        })
    }

    fn operand(&mut self) -> Option<Piece<'a>> {
        self.expression().map(Operand)
    }

    fn expressions(&mut self, end: &str) -> Option<Piece<'a>> {
        self.until(end, Self::expression).map(List)
    }

    /// A function that is called is printed without its own parameters.
    fn callee(&mut self) -> Option<Id> {
        self.expression().map(|callee| if let Node::Encoding(name, _) = self.nodes[callee.0] { name } else { callee })
    }

    /// So is an unqualified member whose address is taken.
    fn addressed(&mut self) -> Option<Id> {
        let operand = self.expression()?;
        let Node::Encoding(name, signature) = self.nodes[operand.0] else { return Some(operand) };
        let plain = matches!(&self.nodes[signature.0], Node::Function { qualifiers, .. } if qualifiers.is_empty());
        Some(if plain && matches!(self.nodes[name.0], Node::Scoped(..)) { name } else { operand })
    }

    fn conversion(&mut self) -> Option<Vec<Piece<'a>>> {
        let target = Piece::Node(self.any_type()?);
        Some(match self.eat("_") {
            true => vec![Text("("), target, Text(")("), self.expressions("E")?, Text(")")],
            false => vec![Text("("), target, Text(")"), self.operand()?],
        })
    }

    fn allocation(&mut self) -> Option<Vec<Piece<'a>>> {
        let mut pieces = vec![Text("new ")];
        if !self.eat("_") {
            pieces.extend([Text("("), self.expressions("_")?, Text(") ")]);
        }
        pieces.push(Piece::Node(self.any_type()?));
        if self.eat("pi") {
            pieces.extend([Text("("), self.expressions("E")?, Text(")")]);
        } else if !self.eat("E") {
            pieces.push(Piece::Node(self.expression()?));
        }
        Some(pieces)
    }

    fn fold(&mut self, code: &str) -> Option<Vec<Piece<'a>>> {
        let symbol = operator(self.take(2)?)?.0;
        let mut pieces = vec![Text("(")];
        if code != "fl" {
            pieces.extend([self.operand()?, Text(symbol)]);
        }
        pieces.push(Text("..."));
        if code != "fr" {
            pieces.extend([Text(symbol), self.operand()?]);
        }
        pieces.push(Text(")"));
        Some(pieces)
    }

    /// `sr` is followed either by names up to an `E`, or, as older compilers have it, by a type.
    fn unresolved_name(&mut self) -> Option<Id> {
        let start = (self.rest, self.substitutions.len());
        if self.peek(0).is_ascii_digit() {
            if let Some(name) = self.qualifier_levels() {
                return Some(name);
            }
            self.rest = start.0;
            self.substitutions.truncate(start.1);
        }
        let scope = self.any_type()?;
        self.base_name(Some(scope))
    }

    fn qualifier_levels(&mut self) -> Option<Id> {
        let mut scope = None;
        while self.peek(0).is_ascii_digit() {
            scope = Some(self.base_name(scope)?);
        }
        self.expect("E").filter(|()| self.peek(0).is_ascii_digit() || self.rest.starts_with("on"))?;
        self.base_name(scope)
    }

    fn base_name(&mut self, scope: Option<Id>) -> Option<Id> {
        self.eat("on");
        let name = self.unqualified_name()?;
        let name = scope.map_or(name, |scope| self.add(Node::Scoped(scope, name)));
        self.with_arguments(name)
    }

    fn literal(&mut self) -> Option<Id> {
        if self.eat("_Z") {
            return self.encoding();
        }
        let kind = self.any_type()?;
        let sign = Text(if self.eat("n") { "-" } else { "" });
        let value = self.take_while(|byte| byte != b'E');
        let builtin = if let Node::Builtin(name) = self.nodes[kind.0] { name } else { "" };
        let pieces = match (builtin, INTEGER_SUFFIXES.iter().find(|(name, _)| *name == builtin)) {
            _ if value.is_empty() => return Some(kind),
            (_, Some((_, suffix))) => vec![sign, Text(value), Text(suffix)],
            ("bool", _) => vec![Text(if value == "0" { "false" } else { "true" })],
            ("float" | "double" | "long double", _) => {
                vec![Text("("), Piece::Node(kind), Text(")["), Text(value), Text("]")]
            }
            _ => vec![Text("("), Piece::Node(kind), Text(")"), sign, Text(value)],
        };
        Some(self.sequence(pieces))
    }
}
