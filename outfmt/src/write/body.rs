//! The functions of a callgrind part, with their cost lines, calls and jumps.

use super::Style;
use super::order::Order;
use super::short::Short;
use super::sink::{Sink, looks_like_id};
use callgraph::profile::{Call, CostLine, Function, FunctionIndex, Jump, Name, Position, Profile};
use std::io;

pub fn write_body(sink: &mut Sink, profile: &Profile, order: &Order, style: Style) -> io::Result<()> {
    let mut body = Body {
        sink,
        profile,
        order,
        style,
        objects: Ids::new(order.name_count()),
        files: Ids::new(order.name_count()),
        functions: Ids::new(profile.functions.len()),
        object: None,
        function_file: None,
        file: None,
        base: (0, 0),
    };
    body.declare_jump_targets()?;
    order.functions.iter().try_for_each(|&index| body.function(index))
}

/// The ids given out in one of the format's three name spaces, counted from 1 to keep readers' tables small.
struct Ids {
    by_index: Vec<u32>,
    last: u32,
}

impl Ids {
    fn new(count: usize) -> Self {
        Self { by_index: vec![0; count], last: 0 }
    }

    fn write(&mut self, sink: &mut Sink, style: Style, index: usize, name: &str) -> io::Result<()> {
        if !style.compress_strings && !looks_like_id(name) {
            return sink.name(name).end_line();
        }
        let is_new = self.by_index[index] == 0;
        if is_new {
            self.last += 1;
            self.by_index[index] = self.last;
        }
        sink.byte(b'(').number(self.by_index[index].into()).byte(b')');
        if is_new {
            sink.byte(b' ').name(name);
        }
        sink.end_line()
    }
}

/// The writer, with what a reader remembers from the lines so far.
struct Body<'a, 'out> {
    sink: &'a mut Sink<'out>,
    profile: &'a Profile,
    order: &'a Order,
    style: Style,
    objects: Ids,
    files: Ids,
    functions: Ids,
    object: Option<Name>,
    function_file: Option<Name>,
    file: Option<Name>,
    /// The address and line that relative positions start from.
    base: (u64, u64),
}

impl<'a> Body<'a, '_> {
    /// An id is bound to the file and object in force where it is defined, and `jfn=` cannot set those.
    fn declare_jump_targets(&mut self) -> io::Result<()> {
        if !self.style.compress_strings {
            return Ok(());
        }
        let mut targets = Vec::new();
        for (index, function) in self.profile.functions.iter().enumerate() {
            targets.extend(function.jumps.iter().map(|jump| jump.function).filter(|to| to.0 as usize != index));
        }
        targets.sort_unstable_by_key(|&target| self.order.of_function(target));
        targets.dedup();
        targets.into_iter().try_for_each(|target| self.begin_function(target))
    }

    fn function(&mut self, index: FunctionIndex) -> io::Result<()> {
        let function = self.at(index);
        if function.lines.is_empty() && function.calls.is_empty() && function.jumps.is_empty() {
            return Ok(());
        }
        self.begin_function(index)?;
        self.cost_lines(function)?;

        let mut calls: Vec<&Call> = function.calls.iter().collect();
        calls.sort_by_key(|call| (self.key(function, call.site), self.order.of_function(call.callee), call.count));
        calls.into_iter().try_for_each(|call| self.call(call))?;

        let mut jumps: Vec<&Jump> = function.jumps.iter().collect();
        jumps.sort_by_key(|jump| (self.key(function, jump.site), self.key(function, jump.target), jump.taken));
        jumps.into_iter().try_for_each(|jump| self.jump(index, jump))?;

        // callgrind_annotate would keep an inlined file in force for the next function.
        self.enter_file(function.file)
    }

    fn begin_function(&mut self, index: FunctionIndex) -> io::Result<()> {
        let function = self.at(index);
        self.sink.end_line()?;
        if self.object.replace(function.object) != Some(function.object) {
            self.object_line("ob=", function.object)?;
        }
        if self.function_file.replace(function.file) != Some(function.file) {
            self.file_line("fl=", function.file)?;
        }
        self.file = self.function_file;
        self.base = (0, 0);
        self.function_line("fn=", index)
    }

    fn cost_lines(&mut self, function: &Function) -> io::Result<()> {
        if self.profile.has_addresses && function.lines.is_sorted_by(|a, b| a.position.address < b.position.address) {
            let mut lines = &function.lines[..];
            while let Some((first, rest)) = lines.split_first() {
                self.cost_line(first.position, &first.costs)?;
                lines = &rest[self.short_cost_lines(rest)..];
            }
            return Ok(());
        }
        let mut lines: Vec<(_, &CostLine)> =
            function.lines.iter().map(|line| (self.key(function, line.position), line)).collect();
        lines.sort_unstable_by_key(|&(key, _)| key);
        for same_place in lines.chunk_by(|a, b| a.0 == b.0) {
            let mut sum = same_place[0].1.costs.clone();
            same_place[1..].iter().for_each(|(_, line)| crate::add_costs(&mut sum, &line.costs));
            self.cost_line(same_place[0].1.position, &sum)?;
        }
        Ok(())
    }

    /// Writes the first few lines if they are of the commonest kind, such as `+3 * 1`, and returns how many.
    #[inline(never)]
    fn short_cost_lines(&mut self, lines: &[CostLine]) -> usize {
        let (Some(file), true, mut base) =
            (self.file, self.style.compress_positions && self.profile.has_lines, self.base)
        else {
            return 0;
        };
        let count = self.sink.short_lines(lines.iter().map_while(|CostLine { position, costs }| {
            let (&[cost], true) = (&costs[..], position.file == file) else { return None };
            let (address, line) = (position.address, position.line.into());
            let words = [
                Short::step(base.0, address)?,
                Short::step(base.1, line).or_else(|| Short::of(line))?,
                Short::of(cost)?,
            ];
            base = (address, line);
            Some(words)
        }));
        self.base = base;
        count
    }

    #[inline(always)]
    fn cost_line(&mut self, position: Position, costs: &[u64]) -> io::Result<()> {
        self.enter_file(position.file)?;
        self.source(position);
        self.sink.costs(costs).end_line()
    }

    fn call(&mut self, call: &Call) -> io::Result<()> {
        let callee = self.at(call.callee);
        self.enter_file(call.site.file)?;
        if Some(callee.object) != self.object {
            self.object_line("cob=", callee.object)?;
        }
        // Readers disagree on whether a missing `cfi=` means the function's file or the inlined one.
        if Some(callee.file) != self.file || self.file != self.function_file {
            self.file_line("cfi=", callee.file)?;
        }
        self.function_line("cfn=", call.callee)?;
        self.sink.raw("calls=").number(call.count).byte(b' ');
        self.position(call.target);
        self.sink.end_line()?;
        self.source(call.site);
        self.sink.costs(&call.costs).end_line()
    }

    fn jump(&mut self, from: FunctionIndex, jump: &Jump) -> io::Result<()> {
        self.enter_file(jump.site.file)?;
        if Some(jump.target.file) != self.file {
            self.file_line("jfi=", jump.target.file)?;
        }
        if jump.function != from {
            self.function_line("jfn=", jump.function)?;
        }
        match jump.executed {
            Some(executed) => self.sink.raw("jcnd=").number(jump.taken).byte(b'/').number(executed).byte(b' '),
            None => self.sink.raw("jump=").number(jump.taken).byte(b' '),
        };
        self.position(jump.target);
        self.sink.end_line()?;
        self.source(jump.site);
        self.sink.end_line()
    }

    fn at(&self, index: FunctionIndex) -> &'a Function {
        &self.profile.functions[index.0 as usize]
    }

    /// The address and line as they are written.
    #[inline]
    fn shown(&self, position: Position) -> (u64, u64) {
        let address = if self.profile.has_addresses { position.address } else { 0 };
        (address, if self.profile.has_lines { position.line.into() } else { 0 })
    }

    /// Orders by address, or else by line with the function's own file first.
    #[inline]
    fn key(&self, function: &Function, position: Position) -> (u64, u32, u32) {
        let (address, line) = self.shown(position);
        let file = if position.file == function.file { 0 } else { 1 + self.order.of_name(position.file) };
        (address, file, line as u32)
    }

    /// Writes a position that later ones are relative to.
    #[inline(always)]
    fn source(&mut self, position: Position) {
        self.position(position);
        self.base = self.shown(position);
    }

    #[inline(always)]
    fn position(&mut self, position: Position) {
        let ((address, line), Profile { has_addresses, has_lines, .. }) = (self.shown(position), self.profile);
        let step = |from, to| Short::step(from, to).filter(|_| self.style.compress_positions);
        if *has_addresses {
            match step(self.base.0, address) {
                Some(step) => self.sink.short(step),
                None => self.sink.hex(address),
            };
            if !has_lines {
                return;
            }
            self.sink.byte(b' ');
        }
        match step(self.base.1, line) {
            Some(step) => self.sink.short(step),
            None => self.sink.number(line),
        };
    }

    #[inline(always)]
    fn enter_file(&mut self, file: Name) -> io::Result<()> {
        if self.file.replace(file) == Some(file) {
            return Ok(());
        }
        self.file_line(if self.file == self.function_file { "fe=" } else { "fi=" }, file)
    }

    fn object_line(&mut self, key: &str, name: Name) -> io::Result<()> {
        self.objects.write(self.sink.raw(key), self.style, name.index(), self.profile.names.text(name))
    }

    fn file_line(&mut self, key: &str, name: Name) -> io::Result<()> {
        self.files.write(self.sink.raw(key), self.style, name.index(), self.profile.names.text(name))
    }

    fn function_line(&mut self, key: &str, index: FunctionIndex) -> io::Result<()> {
        let name = self.profile.names.text(self.at(index).name);
        self.functions.write(self.sink.raw(key), self.style, index.0 as usize, name)
    }
}
