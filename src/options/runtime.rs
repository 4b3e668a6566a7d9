//! The values of `--runtime`. Doc comments here are the help.

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Runtime {
    /// CPython 3.12 or later
    Python,
    /// Node.js
    Node,
}

impl From<Runtime> for collect::Runtime {
    fn from(runtime: Runtime) -> Self {
        match runtime {
            Runtime::Python => Self::Python,
            Runtime::Node => Self::Node,
        }
    }
}

impl Runtime {
    /// The runtime that an executable or a library with this file name is.
    pub fn named(file_name: &str) -> Option<Self> {
        match file_name.trim_start_matches("lib").split(|it: char| !it.is_ascii_alphabetic()).next()? {
            "python" => Some(Self::Python),
            "node" | "nodejs" => Some(Self::Node),
            _ => None,
        }
    }
}
