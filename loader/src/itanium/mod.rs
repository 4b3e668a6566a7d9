//! Demangles C++ names, as the Itanium ABI defines them, into the spelling of binutils and Valgrind.
//!
//! People copy signatures from those tools into patterns, so the spelling matters. The `cpp_demangle` crate has
//! another, and loses parameters of templated constructors and of variadic templates.

mod expressions;
mod names;
mod parser;
mod print;
#[cfg(test)]
mod tests;
mod types;

use std::borrow::Cow;

/// Nothing that a compiler writes is nested deeper, and the stack has room for it.
const DEEPEST: usize = 300;

/// The demangled form of a name that starts with `_Z`, if it is well formed.
pub(crate) fn demangle(mangled: &str) -> Option<String> {
    let (nodes, root) = parser::Parser::parse(mangled)?;
    print::print(&nodes, root)
}

/// A place in the list of a name's nodes. Substitutions make nodes shared.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Id(usize);

enum Node<'a> {
    /// An identifier, or other text that needs no brackets in an expression.
    Name(Cow<'a, str>),
    Builtin(&'static str),
    /// A constructor or destructor, whose templates have no return type.
    Structor(Id),
    /// `operator T`, which has none either.
    Conversion(Id),
    Lambda(Vec<Id>, usize),
    /// `a::b`.
    Scoped(Id, Id),
    /// A name inside a function.
    Local(Id, Id),
    Template(Id, Vec<Id>),
    /// A function's name with its [`Node::Function`] type.
    Encoding(Id, Id),
    Function {
        result: Option<Id>,
        parameters: Vec<Id>,
        qualifiers: String,
    },
    /// A type with ` const` or the like after it.
    Qualified(Id, &'static str),
    Pointer(Id),
    Reference {
        target: Id,
        rvalue: bool,
    },
    MemberPointer {
        class: Id,
        member: Id,
    },
    Array {
        length: Id,
        element: Id,
    },
    /// A template parameter, which gets its meaning from the function that it is printed in.
    Parameter(usize),
    Pack(Vec<Id>),
    /// A pattern that is repeated for each member of the pack that it mentions.
    Expansion(Id),
    /// `sizeof...`.
    PackLength(Id),
    /// Anything that is printed from left to right.
    Sequence(Vec<Piece<'a>>),
}

enum Piece<'a> {
    Text(&'a str),
    Node(Id),
    /// In brackets, unless it is a name.
    Operand(Id),
    /// With commas between.
    List(Vec<Id>),
}
