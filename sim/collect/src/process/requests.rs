//! The program's client requests.

use super::collector::Collector;
use super::{heap, printf, status};
use crate::options::{Attribution, HeapStyle};
use crate::output::BacktraceLine;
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

const LONGEST_PRINTED_BACKTRACE: usize = 12;

/// See [`events::Observer::request`].
pub fn answer(collector: &mut Collector, request: Request, memory: &dyn GuestMemory) -> Result<Option<u64>, Failure> {
    let [first, second] = [0, 1].map(|index| GuestAddr(request.arguments[index]));
    let sim = &mut collector.sim;
    let partition = Some(sim.costs.graph.partition());
    match (request.code, sim.shared.options().attribution) {
        (RUNNING_ON_VALGRIND, _) => return Ok(Some(1)),
        (READ_EVENT_REQUEST, _) => {
            let column = sim.shared.columns.position(&printf::read_string(memory, first));
            return Ok(column.map(|column| sim.running_total(column)));
        }
        (OLD_PRINTF | PRINTF, _) => return Ok(Some(print(collector, printf::format(memory, first, second), false))),
        (OLD_PRINTF_BACKTRACE | PRINTF_BACKTRACE, _) => {
            return Ok(Some(print(collector, printf::format(memory, first, second), true)));
        }
        (STACK_REGISTER, _) => {
            collector.registered_stacks += 1;
            return Ok(Some(collector.registered_stacks));
        }
        (DISCARD_TRANSLATIONS, _) => {}
        // Valgrind's heap profilers know no requests of Callgrind's.
        (DUMP_STATS..=ADD_OBJ_SKIP, _) if sim.shared.setup.more.heap_style != HeapStyle::Events => return Ok(None),
        (DUMP_STATS, Attribution::Calls) => sim.dump("Client Request", partition)?,
        (DUMP_STATS_AT, Attribution::Calls) => {
            sim.dump(&format!("Client Request: {}", printf::read_string(memory, first)), partition)?;
        }
        (ADD_OBJ_SKIP, Attribution::Calls) => sim.catalog.skip_object(&printf::read_string(memory, first)),
        (ZERO_STATS, Attribution::Calls) => sim.zero(partition),
        (TOGGLE_COLLECT, Attribution::Calls) => {
            // A signal handler starts out collecting, and only its calls tell where it ends.
            sim.ignores_calls = false;
            sim.costs.graph.toggle();
        }
        (CALLGRIND_START, Attribution::Calls) | (CACHEGRIND_START, Attribution::Symbols) => {
            collector.set_instrumenting(true)?
        }
        (CALLGRIND_STOP, Attribution::Calls) | (CACHEGRIND_STOP, Attribution::Symbols) => {
            collector.set_instrumenting(false)?
        }
        _ => return Ok(heap::request(sim, request, collector.threads.running.reached)),
    }
    Ok(Some(0))
}

/// Returns the length of `text`.
fn print(collector: &mut Collector, mut text: String, with_backtrace: bool) -> u64 {
    let length = text.len() as u64;
    let backtrace = status::running_backtrace(collector, if with_backtrace { LONGEST_PRINTED_BACKTRACE } else { 0 });
    if !backtrace.is_empty() && !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    for (index, BacktraceLine { function, object, source }) in backtrace.into_iter().enumerate() {
        let place = source.map_or_else(|| format!("in {object}"), |(file, line)| format!("{file}:{line}"));
        text += &format!("   {} {function} ({place})\n", if index == 0 { "at" } else { "by" });
    }
    collector.sim.shared.output.borrow_mut().print(collector.sim.parts.pid, &text);
    length
}
