//! Questions and orders: the program's client requests, and the status for `rgrind control`.

use super::Collector;
use crate::catalog::Naming;
use crate::{Attribution, BacktraceLine, Status, ThreadStatus, printf};
use events::{Failure, GuestAddr, GuestMemory, Request};

/// rgrind's own client request. Its argument is a C string that names an event, such as `Ir`. Its result is all that
/// the process has collected of that event, which no dump or zeroing changes; or the default, if it is not counted.
pub const READ_EVENT_REQUEST: u64 = 0x5247_0000;

const RUNNING_ON_VALGRIND: u64 = 0x1001;
const DISCARD_TRANSLATIONS: u64 = 0x1002;
const OLD_PRINTF: u64 = 0x1401;
const OLD_PRINTF_BACKTRACE: u64 = 0x1402;
const PRINTF: u64 = 0x1403;
const PRINTF_BACKTRACE: u64 = 0x1404;
const STACK_REGISTER: u64 = 0x1501;
const DUMP_STATS: u64 = 0x4354_0000;
const ZERO_STATS: u64 = 0x4354_0001;
const TOGGLE_COLLECT: u64 = 0x4354_0002;
const DUMP_STATS_AT: u64 = 0x4354_0003;
const CALLGRIND_START: u64 = 0x4354_0004;
const CALLGRIND_STOP: u64 = 0x4354_0005;
/// An extension by CodSpeed.
const ADD_OBJ_SKIP: u64 = 0x4354_0006;
const CACHEGRIND_START: u64 = 0x4347_0000;
const CACHEGRIND_STOP: u64 = 0x4347_0001;

const LONGEST_BACKTRACE: usize = 1000;
const LONGEST_PRINTED_BACKTRACE: usize = 12;

impl Collector {
    pub fn request(&mut self, request: Request, memory: &dyn GuestMemory) -> Result<Option<u64>, Failure> {
        let [first, second] = [0, 1].map(|index| GuestAddr(request.arguments[index]));
        let partition = Some(self.graph.partition());
        match (request.code, self.options().attribution) {
            (RUNNING_ON_VALGRIND, _) => return Ok(Some(1)),
            (READ_EVENT_REQUEST, _) => return Ok(self.read_event(&printf::read_string(memory, first))),
            (OLD_PRINTF | PRINTF, _) => return Ok(Some(self.print(printf::format(memory, first, second), false))),
            (OLD_PRINTF_BACKTRACE | PRINTF_BACKTRACE, _) => {
                return Ok(Some(self.print(printf::format(memory, first, second), true)));
            }
            (STACK_REGISTER, _) => {
                self.registered_stacks += 1;
                return Ok(Some(self.registered_stacks));
            }
            (DISCARD_TRANSLATIONS, _) => {}
            (DUMP_STATS, Attribution::Calls) => self.dump("Client Request", partition)?,
            (DUMP_STATS_AT, Attribution::Calls) => {
                self.dump(&format!("Client Request: {}", printf::read_string(memory, first)), partition)?;
            }
            (ADD_OBJ_SKIP, Attribution::Calls) => self.catalog.skip_object(&printf::read_string(memory, first)),
            (ZERO_STATS, Attribution::Calls) => self.zero(partition),
            (TOGGLE_COLLECT, Attribution::Calls) => self.graph.toggle(),
            (CALLGRIND_START, Attribution::Calls) | (CACHEGRIND_START, Attribution::Symbols) => {
                self.set_instrumenting(true)?
            }
            (CALLGRIND_STOP, Attribution::Calls) | (CACHEGRIND_STOP, Attribution::Symbols) => {
                self.set_instrumenting(false)?
            }
            _ => return Ok(None),
        }
        Ok(Some(0))
    }

    fn read_event(&self, name: &str) -> Option<u64> {
        let column = self.shared.columns.events.iter().position(|event| event.name == name)?;
        Some(self.running_total(column))
    }

    /// Returns the length of `text`.
    fn print(&mut self, mut text: String, with_backtrace: bool) -> u64 {
        let length = text.len() as u64;
        let thread = self.graph.running_thread().filter(|_| with_backtrace);
        let backtrace = thread.map_or_else(Vec::new, |thread| self.backtrace(thread, LONGEST_PRINTED_BACKTRACE));
        if !backtrace.is_empty() && !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        for (index, BacktraceLine { function, object, source }) in backtrace.into_iter().enumerate() {
            let place = source.map_or_else(|| format!("in {object}"), |(file, line)| format!("{file}:{line}"));
            text += &format!("   {} {function} ({place})\n", if index == 0 { "at" } else { "by" });
        }
        self.shared.output.borrow_mut().print(self.pid, &text);
        length
    }

    pub fn status(&mut self) -> Status {
        let running = self.graph.running_thread();
        let mut numbers: Vec<u32> = self.other_threads.keys().copied().chain(running).collect();
        numbers.sort_unstable();
        let mut thread = |number| ThreadStatus {
            number,
            running: running == Some(number),
            collecting: self.instrumenting && self.graph.is_thread_collecting(number),
            backtrace: self.backtrace(number, LONGEST_BACKTRACE),
        };
        Status {
            threads: numbers.into_iter().map(&mut thread).collect(),
            command: self.command.clone(),
            instructions: self.executed,
            instrumenting: self.instrumenting,
            part: self.parts.number,
            costs: self.costs_so_far(),
        }
    }

    pub fn call_stack(&mut self) -> Vec<String> {
        let lines = self.graph.running_thread().map(|thread| self.backtrace(thread, LONGEST_BACKTRACE));
        let describe = |BacktraceLine { function, source, .. }| match source {
            Some((file, line)) => format!("{function} ({file}:{line})"),
            None => function,
        };
        lines.into_iter().flatten().map(describe).collect()
    }

    fn backtrace(&mut self, thread: u32, longest: usize) -> Vec<BacktraceLine> {
        let mut reached = self.other_threads.get(&thread).unwrap_or(&self.thread).reached;
        let line = |activation: callgraph::Activation| BacktraceLine {
            function: self.graph.name_of(&mut Naming::new(&mut self.catalog), activation.payer),
            object: self.catalog.object_name(self.graph.function_of(activation.payer)),
            source: activation.site.or(reached.take()).and_then(|place| self.catalog.source(place)),
        };
        self.graph.backtrace(thread).take(longest).map(line).collect()
    }
}
