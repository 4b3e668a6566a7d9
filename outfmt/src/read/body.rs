//! The lines of a part that name functions and give their costs.

use super::error::{Problem, excerpt};
use super::fields::{Counts, Fields};
use super::header::{Columns, Dialect, Heading, MAX_EVENTS};
use super::ids::{Meaning, NameSpaces};
use super::lines::Lines;
use super::plain::plain_line;
use crate::builder::Builder;
use callgraph::profile::{Call, CostLine, Costs, FunctionIndex, Jump, Name, Position};

/// What the next line of positions completes.
enum Pending {
    Call { callee: FunctionIndex, target: Position, count: u64 },
    Jump { function: FunctionIndex, target: Position, taken: u64, executed: Option<u64> },
}

/// The object, file and function that the next call or jump leads to, where they are not the current ones.
#[derive(Default)]
struct Destination {
    object: Option<Name>,
    file: Option<Name>,
    function: Option<FunctionIndex>,
}

pub struct Body {
    pub builder: Builder,
    /// The sum of the self costs, for each event.
    pub sums: Vec<u64>,
    /// How many counts were negative, in a dialect that has such.
    pub negatives: Option<u64>,
    columns: Columns,
    counts: Box<Counts>,
    unknown: Name,
    object: Name,
    function_file: Name,
    file: Name,
    function: Option<FunctionIndex>,
    call: Destination,
    jump: Destination,
    pending: Option<Pending>,
    /// The address, block and line that relative positions start from.
    base: [u64; 3],
}

impl Body {
    pub fn new(heading: &Heading) -> Self {
        let mut builder = Builder::default();
        let unknown = builder.profile.names.intern("???");
        Self {
            builder,
            sums: vec![0; heading.events().len()],
            negatives: (heading.dialect() == Dialect::Xdebug).then_some(0),
            columns: heading.columns,
            counts: Box::new([0; MAX_EVENTS]),
            unknown,
            object: unknown,
            function_file: unknown,
            file: unknown,
            function: None,
            call: Destination::default(),
            jump: Destination::default(),
            pending: None,
            base: [0; 3],
        }
    }

    /// Whether the last line was a `calls=` line.
    pub fn awaits_call_cost(&self) -> bool {
        matches!(self.pending, Some(Pending::Call { .. }))
    }

    /// Takes in a line of positions and counts.
    pub fn cost_line(&mut self, line: &[u8]) -> Result<(), Problem> {
        let mut fields = Fields::new(line);
        self.base = self.positions(&mut fields)?;
        let counts = fields.counts(&mut self.counts[..self.sums.len()], self.negatives.as_mut())?.len();
        self.record(counts)
    }

    /// Takes in as many of the next lines as are plain cost lines.
    pub fn plain_lines(&mut self, lines: &mut Lines) -> Result<(), Problem> {
        while let Some(line) =
            plain_line(lines.buffered(), self.columns, self.base, &mut self.counts[..self.sums.len()])
        {
            lines.skip(line.length);
            self.base = line.positions;
            self.record(line.counts)?;
        }
        Ok(())
    }

    /// Records the line just read, which had this many counts.
    #[inline(always)]
    fn record(&mut self, counts: usize) -> Result<(), Problem> {
        let (site, current) = (position(self.base, self.file)?, self.current_function());
        if self.pending.is_some() && self.complete(current, site, counts) {
            return Ok(());
        }
        let counts = &self.counts[..counts];
        for (sum, &count) in self.sums.iter_mut().zip(counts) {
            let Some(new_sum) = sum.checked_add(count) else { return Err(Problem::Overflow) };
            *sum = new_sum;
        }
        let costs = match *counts {
            [] => return Ok(()),
            [only] => Costs::from_buf_and_len([only, 0], 1),
            _ => Costs::from_slice(counts),
        };
        self.builder.add_line(current, CostLine { position: site, costs });
        Ok(())
    }

    /// Completes the pending call or jump, and returns whether that has used up the line's counts.
    #[inline(never)]
    fn complete(&mut self, current: FunctionIndex, site: Position, counts: usize) -> bool {
        match self.pending.take() {
            Some(Pending::Call { callee, target, count }) => {
                let costs = Costs::from_slice(&self.counts[..counts]);
                self.builder.add_call(current, Call { site, callee, target, count, costs });
                true
            }
            Some(Pending::Jump { function, target, taken, executed }) => {
                self.builder.add_jump(current, Jump { site, function, target, taken, executed });
                false
            }
            None => false,
        }
    }

    /// Takes in a `key=value` line.
    pub fn specification(&mut self, key: &[u8], value: &[u8], ids: &mut NameSpaces) -> Result<(), Problem> {
        if self.awaits_call_cost() {
            return Err(Problem::CallWithoutCost);
        }
        let names = &mut self.builder.profile.names;
        match key {
            b"ob" => self.object = ids.objects.resolve(value, names)?.name,
            b"fl" => {
                self.function_file = ids.files.resolve(value, names)?.name;
                self.file = self.function_file;
            }
            b"fi" | b"fe" => self.file = ids.files.resolve(value, names)?.name,
            b"fn" => {
                let meaning = ids.functions.resolve(value, names)?;
                self.function = Some(self.bind(meaning, self.object, self.function_file));
                self.file = self.function_file;
            }
            b"cob" => self.call.object = Some(ids.objects.resolve_callee(value, names)?.name),
            b"cfi" | b"cfl" => self.call.file = Some(ids.files.resolve_callee(value, names)?.name),
            b"cfn" => {
                let meaning = ids.functions.resolve_callee(value, names)?;
                let (object, file) = (self.call.object.unwrap_or(self.object), self.call.file.unwrap_or(self.file));
                self.call.function = Some(self.bind(meaning, object, file));
            }
            b"jfi" => self.jump.file = Some(ids.files.resolve(value, names)?.name),
            b"jfn" => {
                // `jfi=` may be an inlined file, so it must not bind the id.
                let mut meaning = *ids.functions.resolve(value, names)?;
                self.jump.function = Some(self.bind(&mut meaning, self.object, self.jump.file.unwrap_or(self.file)));
            }
            // Early versions of Callgrind marked recursive calls, and named the caller of the next function.
            b"rec" | b"frob" | b"frfi" | b"frfn" => ids.note_caller(key, value, names)?,
            b"calls" | b"rcalls" => self.begin_call(Fields::new(value))?,
            b"jump" => self.begin_jump(value, false)?,
            b"jcnd" => self.begin_jump(value, true)?,
            _ => return Err(Problem::UnknownLine(excerpt(&[key, b"=", value].concat()))),
        }
        Ok(())
    }

    fn bind(&mut self, meaning: &mut Meaning, object: Name, file: Name) -> FunctionIndex {
        *meaning.function.get_or_insert_with(|| self.builder.function(object, file, meaning.name))
    }

    #[inline]
    fn current_function(&mut self) -> FunctionIndex {
        *self.function.get_or_insert_with(|| self.builder.function(self.object, self.function_file, self.unknown))
    }

    fn begin_call(&mut self, mut fields: Fields) -> Result<(), Problem> {
        let callee = self.call.function.ok_or(Problem::CallWithoutCallee)?;
        (self.call.object, self.call.file) = (None, None);
        let count = fields.number()?;
        // Some writers give no target, and Xdebug gives a number too many.
        let target = if fields.is_empty() { [0; 3] } else { self.positions(&mut fields)? };
        let target = position(target, self.builder.profile.functions[callee.0 as usize].file)?;
        self.pending = Some(Pending::Call { callee, target, count });
        Ok(())
    }

    fn begin_jump(&mut self, value: &[u8], is_conditional: bool) -> Result<(), Problem> {
        let mut fields = Fields::new(value);
        let (taken, executed) = match value.iter().position(|&byte| byte == b'/') {
            Some(slash) if is_conditional => {
                fields = Fields::new(&value[slash + 1..]);
                (Fields::new(&value[..slash]).number()?, Some(fields.number()?))
            }
            // The format's manual has `executed taken`, where Callgrind writes `taken/executed`.
            None if is_conditional => {
                let executed = fields.number()?;
                (fields.number()?, Some(executed))
            }
            _ => (fields.number()?, None),
        };
        let destination = std::mem::take(&mut self.jump);
        let target = position(self.positions(&mut fields)?, destination.file.unwrap_or(self.file))?;
        let function = destination.function.unwrap_or_else(|| self.current_function());
        self.pending = Some(Pending::Jump { function, target, taken, executed });
        Ok(())
    }

    #[inline(always)]
    fn positions(&self, fields: &mut Fields) -> Result<[u64; 3], Problem> {
        let address = if self.columns.address { fields.position(self.base[0])? } else { 0 };
        let block = if self.columns.block { fields.position(self.base[1])? } else { 0 };
        let line = if self.columns.line { fields.position(self.base[2])? } else { 0 };
        Ok([address, block, line])
    }
}

#[inline(always)]
fn position([address, _, line]: [u64; 3], file: Name) -> Result<Position, Problem> {
    let Ok(line) = line.try_into() else { return Err(Problem::LineNumber(line)) };
    Ok(Position { address, file, line })
}
