//! A TOML file that people edit: every complaint names the line, the cause and the remedy.

use crate::Error;
use crate::select::nearest;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// Room for a hundred thousand benchmarks, or functions of a baseline.
const MAX_SIZE: u64 = 64 << 20;

/// The bytes of a settings, baseline or results file.
pub fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let result = File::open(path).and_then(|file| file.take(MAX_SIZE + 1).read_to_end(&mut bytes));
    if result.map_err(|error| Error::Read(path.into(), error))? as u64 > MAX_SIZE {
        return Err(Error::Refused(format!("{} is larger than the limit of {} MiB", path.display(), MAX_SIZE >> 20)));
    }
    Ok(bytes)
}

/// The text of a file.
pub struct Source {
    path: PathBuf,
    pub text: String,
}

impl Source {
    /// Decodes UTF-8, or UTF-16 with a byte order mark.
    pub fn new(path: &Path, bytes: &[u8]) -> Result<Self, Error> {
        let utf16 = |units: &[u8], decode: fn([u8; 2]) -> u16| {
            String::from_utf16_lossy(&units.as_chunks().0.iter().map(|&unit| decode(unit)).collect::<Vec<_>>())
        };
        let text = match bytes {
            [0xff, 0xfe, units @ ..] => utf16(units, u16::from_le_bytes),
            [0xfe, 0xff, units @ ..] => utf16(units, u16::from_be_bytes),
            _ => String::from_utf8(bytes.into()).map_err(|error| {
                let line = 1 + bytes[..error.utf8_error().valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
                Error::Settings(path.into(), line, "this is not UTF-8; save the file in that encoding".into())
            })?,
        };
        let text = text.trim_start_matches('\u{feff}');
        let text = if text.contains('\n') { text.replace("\r\r\n", "\n") } else { text.replace('\r', "\n") };
        Ok(Self { path: path.into(), text })
    }

    pub fn parse(&self) -> Result<Spanned<DeValue<'_>>, Error> {
        let table = DeTable::parse(&self.text).map_err(|error| self.syntax_error(&error))?;
        Ok(Spanned::new(table.span(), DeValue::Table(table.into_inner())))
    }

    pub fn syntax_error(&self, error: &toml::de::Error) -> Error {
        let offset = error.span().map_or(0, |span| span.start);
        let line = self.text.lines().nth(self.line_at(offset) - 1).unwrap_or_default();
        let hint = match line {
            _ if line.starts_with("<<<<<<<") => "; resolve this merge conflict",
            _ if line.starts_with("```") => "; remove the Markdown fence",
            _ if line.contains(['“', '”', '‘', '’']) => "; use straight quotes (\")",
            _ if line.contains(['\u{a0}', '\u{200b}', '\u{feff}']) => "; the line holds a no-break or invisible space",
            _ if line.contains('%') && !line.contains("%\"") => "; a percentage needs quotes, as in \"1%\"",
            _ if line.contains('\\') => "; write a backslash as \\\\, or put the text in single quotes",
            _ => "",
        };
        self.error(offset, format!("{}{hint}", error.message().trim()))
    }

    fn line_at(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }

    fn error(&self, offset: usize, message: String) -> Error {
        Error::Settings(self.path.clone(), self.line_at(offset), message)
    }
}

/// A value, with the key and the place that it has in its file.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    source: &'a Source,
    pub key: &'a str,
    offset: usize,
    pub value: &'a DeValue<'a>,
}

impl<'a> Setting<'a> {
    pub fn root(source: &'a Source, value: &'a Spanned<DeValue<'a>>) -> Self {
        Self { source, key: "", offset: 0, value: value.get_ref() }
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        self.source.error(self.offset, message.into())
    }

    /// Says that the value should be like `example`.
    pub fn expected(&self, what: &str, example: &str) -> Error {
        self.error(format!("`{}` must be {what}, such as {example}", self.key))
    }

    /// Says that the key is not among `known`.
    pub fn unknown(&self, noun: &str, known: &[&str]) -> Error {
        let nearest = nearest(self.key, known.iter().copied()).unwrap_or_default();
        self.error(format!("unknown {noun} `{}`; did you mean `{nearest}`? Valid here: {}", self.key, known.join(", ")))
    }

    /// The entries of a table, in the order of the file.
    pub fn entries(&self, example: &str) -> Result<Vec<Self>, Error> {
        let DeValue::Table(table) = self.value else { return Err(self.expected("a table", example)) };
        let entry = |(key, value): (&'a Spanned<toml::de::DeString<'a>>, &'a Spanned<DeValue<'a>>)| Self {
            key: key.get_ref(),
            offset: key.span().start,
            value: value.get_ref(),
            ..*self
        };
        let mut entries: Vec<_> = table.iter().map(entry).collect();
        entries.sort_by_key(|entry| entry.offset);
        Ok(entries)
    }

    /// The items of a list.
    pub fn items(&self, example: &str) -> Result<Vec<Self>, Error> {
        let DeValue::Array(items) = self.value else { return Err(self.expected("a list", example)) };
        Ok(items.iter().map(|item| Self { offset: item.span().start, value: item.get_ref(), ..*self }).collect())
    }

    /// Text that is not blank.
    pub fn text(&self, example: &str) -> Result<&'a str, Error> {
        let text = self.value.as_str().filter(|text| !text.trim().is_empty() && !text.contains('\0'));
        text.ok_or_else(|| self.expected("text in quotes", example))
    }

    /// A word for a program: any text, or a whole number.
    pub fn word(&self, example: &str) -> Result<String, Error> {
        let text = self.value.as_str().filter(|text| !text.contains('\0')).map(String::from);
        text.or(self.integer().map(|number| number.to_string())).ok_or_else(|| self.expected("text in quotes", example))
    }

    pub fn number<T: TryFrom<i64>>(&self, what: &str, example: &str) -> Result<T, Error> {
        self.integer().and_then(|number| number.try_into().ok()).ok_or_else(|| self.expected(what, example))
    }

    fn integer(&self) -> Option<i64> {
        self.value.as_integer().and_then(|number| i64::from_str_radix(number.as_str(), number.radix()).ok())
    }
}
