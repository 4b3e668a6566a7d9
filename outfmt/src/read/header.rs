//! The `key: value` lines that open a part.

use super::error::{Problem, excerpt};
use super::fields::Fields;
use callgraph::profile::{Event, Formula, Header, Profile};

/// The most events, counted or derived, that a part may have.
pub const MAX_EVENTS: usize = 256;

/// The most `desc:` lines that are kept.
const MAX_DESCRIPTIONS: usize = 1000;

/// Who wrote a file, as far as that says how it must end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Callgrind and rgrind end each part with `totals:`.
    Callgrind,
    /// Cachegrind ends with an exact `summary:`.
    Cachegrind,
    /// Xdebug has a `summary:` near the end, which is not a sum.
    Xdebug,
    /// Yappi has no totals, and never ends its last line.
    Yappi,
    /// Anything else may just stop.
    Other,
}

/// Which numbers make up a position.
#[derive(Clone, Copy, Debug)]
pub struct Columns {
    pub address: bool,
    pub block: bool,
    pub line: bool,
}

/// What the headers so far have said.
#[derive(Clone, Debug)]
pub struct Heading {
    pub header: Header,
    events: Vec<String>,
    long_names: Vec<(String, String)>,
    formulas: Vec<Formula>,
    pub columns: Columns,
    /// Whether this part has had its own `events:` line.
    pub has_events: bool,
    /// Whether a line was seen that Cachegrind never writes.
    pub beyond_cachegrind: bool,
    /// Whether it has the version that Xdebug wrote before it named itself.
    is_early_xdebug: bool,
}

impl Heading {
    pub fn new() -> Self {
        Self {
            header: Header::default(),
            events: Vec::new(),
            long_names: Vec::new(),
            formulas: Vec::new(),
            columns: Columns { address: false, block: false, line: true },
            has_events: false,
            beyond_cachegrind: false,
            is_early_xdebug: false,
        }
    }

    /// Forgets what belongs to one part only.
    pub fn begin_part(&mut self) {
        self.header.descriptions.clear();
        self.header.thread = None;
        self.has_events = false;
    }

    pub fn events(&self) -> &[String] {
        &self.events
    }

    pub fn dialect(&self) -> Dialect {
        match self.header.creator.as_deref() {
            Some(creator) if creator.starts_with("callgrind-") || creator.starts_with("rgrind") => Dialect::Callgrind,
            Some(creator) if creator.starts_with("xdebug") => Dialect::Xdebug,
            Some(creator) if creator.starts_with("yappi") => Dialect::Yappi,
            None if self.is_early_xdebug => Dialect::Xdebug,
            None if self.header.command.is_some() && !self.beyond_cachegrind => Dialect::Cachegrind,
            _ => Dialect::Other,
        }
    }

    /// Takes in one line. The format lets writers add keys of their own, which are passed over.
    pub fn set(&mut self, key: &[u8], value: &[u8]) -> Result<(), Problem> {
        let text = String::from_utf8_lossy(value);
        self.beyond_cachegrind |= !matches!(key, b"desc" | b"cmd" | b"events");
        match key {
            b"version" if !matches!(value, b"1" | [b'0' | b'1', b'.', ..] | b"0") => {
                return Err(Problem::UnknownVersion(excerpt(value)));
            }
            b"version" => self.is_early_xdebug = value == b"0.9.6",
            b"creator" => self.header.creator = Some(text.into()),
            b"cmd" if self.dialect() == Dialect::Callgrind => self.header.command = Some(unescape(&text)),
            b"cmd" => self.header.command = Some(text.into()),
            b"pid" => self.header.pid = Some(small_number(value)?),
            b"part" => self.header.part = Some(small_number(value)?),
            b"thread" => self.header.thread = Some(small_number(value)?),
            b"desc" if self.header.descriptions.len() < MAX_DESCRIPTIONS => {
                let (key, value) = text.split_once(':').unwrap_or((&text, ""));
                self.header.descriptions.push((key.trim().into(), value.trim().into()));
            }
            b"positions" => {
                self.columns = columns(&text).ok_or_else(|| Problem::expected("`instr` or `line`", value))?
            }
            b"events" => self.set_events(&text)?,
            b"event" => self.describe_event(&text)?,
            _ => {}
        }
        Ok(())
    }

    fn set_events(&mut self, text: &str) -> Result<(), Problem> {
        self.events = text.split_ascii_whitespace().take(MAX_EVENTS + 1).map(String::from).collect();
        self.has_events = true;
        let is_repeat = |index: usize| self.events[..index].contains(&self.events[index]);
        match self.events.len() {
            0 => Err(Problem::expected("the names of events", b"")),
            count if count > MAX_EVENTS => Err(Problem::TooManyEvents),
            count if (0..count).any(is_repeat) => Err(Problem::expected("each event once", text.as_bytes())),
            _ => Ok(()),
        }
    }

    /// Reads `NAME [= FORMULA] [: LONG NAME]`.
    fn describe_event(&mut self, text: &str) -> Result<(), Problem> {
        let (definition, long_name) = text.split_once(':').unwrap_or((text, ""));
        let (name, formula) = definition.split_once('=').map_or((definition, None), |(name, sum)| (name, Some(sum)));
        let (name, long_name) = (name.trim(), long_name.trim());
        if !long_name.is_empty() {
            self.long_names.retain(|(known, _)| known != name);
            self.long_names.push((name.into(), long_name.into()));
        }
        if let Some(formula) = formula {
            let terms =
                terms(formula).ok_or_else(|| Problem::expected("a sum like `Ir + 10 Bm`", formula.as_bytes()))?;
            self.formulas.retain(|known| known.event.name != name);
            self.formulas.push(Formula { event: Event { name: name.into(), long_name: None }, terms });
        }
        if self.long_names.len().max(self.formulas.len()) > MAX_EVENTS { Err(Problem::TooManyEvents) } else { Ok(()) }
    }

    /// Gives `profile` everything that the headers said.
    pub fn describe(&self, profile: &mut Profile) {
        let event = |name: &String| Event {
            name: name.clone(),
            long_name: self.long_names.iter().find(|(known, _)| known == name).map(|(_, long)| long.clone()),
        };
        profile.header = self.header.clone();
        profile.events = self.events.iter().map(event).collect();
        let formulas = self.formulas.iter();
        profile.formulas = formulas.map(|old| Formula { event: event(&old.event.name), ..old.clone() }).collect();
        (profile.has_addresses, profile.has_lines) = (self.columns.address, self.columns.line);
    }
}

fn small_number(value: &[u8]) -> Result<u32, Problem> {
    Fields::new(value).number()?.try_into().map_err(|_| Problem::expected("a number of at most 32 bits", value))
}

fn columns(text: &str) -> Option<Columns> {
    let mut words = text.split_ascii_whitespace().peekable();
    let [address, block, line] = ["instr", "bb", "line"].map(|name| words.next_if_eq(&name).is_some());
    words.next().is_none().then_some(Columns { address, block, line })
}

/// Parses `Ir + 10 Bm - 2 * Ge`.
fn terms(formula: &str) -> Option<Vec<(i64, String)>> {
    let formula = formula.replace('-', "+-");
    let terms = formula.split('+').map(str::trim).filter(|term| !term.is_empty()).map(|term| {
        let (sign, term) = term.strip_prefix('-').map_or((1, term), |rest| (-1, rest.trim_start()));
        let (digits, name) = term.split_at(term.find(|c: char| !c.is_ascii_digit())?);
        let factor = if digits.is_empty() { 1 } else { digits.parse::<i64>().ok()? };
        let name = name.trim_start().trim_start_matches('*').trim_start();
        (name.starts_with(char::is_alphabetic) && !name.contains([' ', '*', '/'])).then(|| (sign * factor, name.into()))
    });
    terms.collect::<Option<Vec<_>>>().filter(|terms| (1..=MAX_EVENTS).contains(&terms.len()))
}

fn unescape(command: &str) -> String {
    command.split(r"\\").map(|piece| piece.replace(r"\n", "\n")).collect::<Vec<_>>().join(r"\")
}
