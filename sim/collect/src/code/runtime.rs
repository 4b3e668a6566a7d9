//! Scripts under Python and Node.js: which generated code is a script's function, and which code only serves them.

use crate::options::Runtime;
use callgraph::Place;
use events::GuestAddr;
use loader::{GeneratedFunction, Image, Symbol};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The object of the code that a runtime has announced. The runtime reuses addresses, so a place in it is the number of
/// the announcement and an offset.
pub const ANNOUNCED: u16 = u16::MAX;
const OFFSET_BITS: u32 = 24;

/// How the names begin of the system's libraries, whose work is the interpreter's too.
const SUPPORT: [&str; 7] = ["libc.", "libm.", "libstdc++.", "libgcc_s.", "libpthread.", "libuv.", "ld-"];

/// A function of a script, in all its compiled forms.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ScriptFunction {
    pub name: String,
    pub file: String,
    /// Where it begins, or 0.
    pub line: u32,
}

impl Runtime {
    /// Whether this object holds the interpreter.
    pub(crate) fn is_in(self, image: &Image) -> bool {
        let mark: &[u8] = match self {
            Self::Python => b"_PyEval_EvalFrameDefault",
            Self::Node => b"_ZN4node5StartEiPPc",
        };
        image.functions().any(|function| function.aliases().any(|name| name == mark))
    }

    /// Whether an object beside the interpreter is part of it, unlike an extension that the user has installed.
    pub(crate) fn is_supported_by(image: &Image) -> bool {
        let name = image.path().file_name().unwrap_or_default().to_string_lossy();
        SUPPORT.iter().any(|start| name.starts_with(start)) || image.path().iter().any(|it| it == "lib-dynload")
    }

    /// Whether a function of the interpreter stays in view, to pay for its start and its end.
    pub(crate) fn shows(function: Symbol<'_>) -> bool {
        const SHOWN: [&[u8]; 4] =
            [b"Py_BytesMain", b"Py_InitializeFromConfig", b"Py_FinalizeEx", b"_ZN4node5StartEiPPc"];
        function.aliases().any(|name| SHOWN.contains(&name))
    }

    /// The function behind a name in the runtime's map, unless that is of the runtime's own code.
    fn parse(self, announced: &str) -> Option<ScriptFunction> {
        let (name, file, line) = match self {
            Self::Python => announced.strip_prefix("py::")?.split_once(':').map(|(name, file)| (name, file, 0))?,
            Self::Node => parse_javascript(announced)?,
        };
        Some(ScriptFunction { name: name.into(), file: file.into(), line })
    }
}

/// Reads `KIND:[TIER]NAME FILE:LINE[:COLUMN]`. Both a name and a path may have spaces.
fn parse_javascript(announced: &str) -> Option<(&str, &str, u32)> {
    let (kind, rest) = announced.split_once(':')?;
    let nameless = match kind {
        "JS" | "LazyCompile" | "Function" | "InterpretedFunction" => "(anonymous)",
        "Script" | "Eval" => "(top level)",
        _ => return None,
    };
    let rest = rest.trim_start_matches(['~', '^', '+', '*', '\'']);
    let starts = [" /", " file:", " node:"].iter().filter_map(|start| rest.find(start));
    let (name, mut file) = starts.min().or(rest.rfind(' ')).map_or((rest, ""), |at| (&rest[..at], &rest[at + 1..]));
    let mut line = 0;
    while let Some((before, Ok(number))) = file.rsplit_once(':').map(|(before, last)| (before, last.parse())) {
        (file, line) = (before, number);
    }
    Some((if name.is_empty() { nameless } else { name }, file.trim_start_matches("file://"), line))
}

/// The generated code that one process has announced and run.
#[derive(Clone, Debug, Default)]
pub struct Announcements {
    numbers: FxHashMap<(GuestAddr, Arc<str>), u64>,
    /// For each, its function and the entry of that function's first compiled form.
    functions: Vec<Option<(ScriptFunction, Place)>>,
    entries: FxHashMap<ScriptFunction, Place>,
}

impl Announcements {
    pub(super) fn add(&mut self, code: &GeneratedFunction, runtime: Runtime) {
        self.numbers.entry((code.start, code.name.clone())).or_insert_with(|| {
            let number = self.functions.len() as u64;
            let entry = Place::new(ANNOUNCED, number << OFFSET_BITS);
            let function = runtime.parse(&code.name);
            self.functions.push(function.map(|it| (it.clone(), *self.entries.entry(it).or_insert(entry))));
            number
        });
    }

    /// The place of an address within `code`.
    pub(super) fn place(&self, code: &GeneratedFunction, address: GuestAddr) -> Option<Place> {
        let number = self.numbers.get(&(code.start, code.name.clone())).filter(|&number| number >> OFFSET_BITS == 0);
        let offset = Some(address - code.start).filter(|offset| offset >> OFFSET_BITS == 0);
        Some(Place::new(ANNOUNCED, number? << OFFSET_BITS | offset?))
    }

    /// The script's function that holds `place`, with the one entry that stands for all its forms.
    pub fn function(&self, place: Place) -> Option<&(ScriptFunction, Place)> {
        let number = (place.object() == ANNOUNCED).then_some(place.address() >> OFFSET_BITS)?;
        self.functions.get(number as usize)?.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_the_runtimes_write_them() {
        for (runtime, announced, expected) in [
            (Runtime::Python, "py::Shop.total:/a b/c.py", Some(("Shop.total", "/a b/c.py", 0))),
            (Runtime::Node, "JS:*get size /a b/c.js:3:14", Some(("get size", "/a b/c.js", 3))),
            (Runtime::Node, "LazyCompile:~f node:fs:12", Some(("f", "node:fs", 12))),
            (Runtime::Node, "JS:^ file:///c.mjs:1:1", Some(("(anonymous)", "/c.mjs", 1))),
            (Runtime::Node, "Builtin:ArrayMap", None),
        ] {
            let function = runtime.parse(announced);
            assert_eq!(function.as_ref().map(|it| (&*it.name, &*it.file, it.line)), expected);
        }
    }
}
