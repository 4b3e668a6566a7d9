//! File names with `%p`, `%n`, `%q{VAR}` and `%%`.

use events::Pid;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// A process, as file names tell it from others.
#[derive(Clone, Copy, Debug)]
pub struct ProcessName {
    pub pid: Pid,
    /// From 1, for the first process.
    pub number: u32,
}

#[derive(Clone, Debug)]
enum Piece {
    Text(OsString),
    Pid,
    Number,
}

/// A file name that may depend on the process.
#[derive(Clone, Debug)]
pub struct Template(Vec<Piece>);

impl Template {
    /// Reads `text`, with `variable` giving the environment.
    pub fn parse(text: &OsStr, variable: impl Fn(&OsStr) -> Option<OsString>) -> Result<Self, String> {
        let invalid = |why: &str| format!("bad file name '{}': {why}", text.display());
        let literal = |bytes| Piece::Text(OsStr::from_bytes(bytes).to_owned());
        let mut pieces = Vec::new();
        let mut rest = text.as_bytes();
        // A shell leaves the tilde of `--option=~/file` alone.
        if let (Some(_), Some(home)) = (rest.strip_prefix(b"~/"), variable("HOME".as_ref())) {
            pieces.push(Piece::Text(home));
            rest = &rest[1..];
        }
        while !rest.is_empty() {
            let (piece, length) = match rest {
                [b'%', b'p', ..] => (Piece::Pid, 2),
                [b'%', b'n', ..] => (Piece::Number, 2),
                [b'%', b'%', ..] => (literal(b"%"), 2),
                [b'%', b'q', b'{', after @ ..] => {
                    let end = after.iter().position(|&byte| byte == b'}').ok_or_else(|| invalid("%q{ lacks its }"))?;
                    let name = OsStr::from_bytes(&after[..end]);
                    let unset = || invalid(&format!("the variable {} is not set", name.display()));
                    (Piece::Text(variable(name).ok_or_else(unset)?), "%q{}".len() + end)
                }
                [b'%', ..] => return Err(invalid("% must be followed by p, n, q{VAR} or %")),
                _ => (literal(&rest[..1]), 1),
            };
            pieces.push(piece);
            rest = &rest[length..];
        }
        if pieces.iter().all(|piece| matches!(piece, Piece::Text(text) if text.is_empty())) {
            return Err(invalid("it is empty"));
        }
        Ok(Self(pieces))
    }

    /// Reads `text` in rgrind's own environment.
    pub fn from_option(text: &OsStr) -> Result<Self, String> {
        Self::parse(text, |name| std::env::vars_os().find(|(other, _)| other == name).map(|(_, value)| value))
    }

    pub fn differs_by_process(&self) -> bool {
        self.0.iter().any(|piece| !matches!(piece, Piece::Text(_)))
    }

    pub fn expand(&self, process: ProcessName) -> PathBuf {
        let text = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Pid => process.pid.0.to_string().into(),
            Piece::Number => process.number.to_string().into(),
        };
        self.0.iter().map(text).collect::<OsString>().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(text: &str) -> Result<PathBuf, String> {
        let template = Template::parse(text.as_ref(), |name| (name != "UNSET").then(|| "/é%p".into()))?;
        Ok(template.expand(ProcessName { pid: Pid(77), number: 2 }))
    }

    #[test]
    fn expands_each_escape_once() {
        assert_eq!(expand("%q{A}/ü.%p.%n.100%%"), Ok("/é%p/ü.77.2.100%".into()));
        assert_eq!(expand("~/out"), Ok("/é%p/out".into()));
    }

    #[test]
    fn refuses_what_it_cannot_expand() {
        for (text, why) in [("%x", "followed by"), ("a%", "followed by"), ("%q{A", "lacks"), ("%q{UNSET}", "not set")] {
            assert!(expand(text).unwrap_err().contains(why), "{text}");
        }
        assert!(expand("").is_err());
    }
}
