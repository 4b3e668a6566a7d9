//! The records of a `perf.data` file.

use super::Problem;
use super::perf_group::GroupSample;
use super::perf_layout::{self, Mode};
use super::recording::{Frame, Recording};
use super::symbolise::{Mapping, Symboliser};
use linux_perf_data::linux_perf_event_reader::constants::PERF_CONTEXT_MAX;
use linux_perf_data::linux_perf_event_reader::{
    AttrFlags, EventRecord, Mmap2FileId, RawData, RawEventRecord, SampleRecord, SamplingPolicy,
};
use linux_perf_data::{AttributeDescription, PerfFile, PerfFileReader, PerfFileRecord};
use loader::GuestAddr;
use std::collections::HashMap;
use std::io::{Read, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};

const PROT_EXEC: u32 = 4;

impl From<linux_perf_data::Error> for Problem {
    fn from(error: linux_perf_data::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

pub fn read(mut input: impl Read + Seek, recording: &mut Recording) -> Result<(), Problem> {
    let mode = perf_layout::check(&mut input)?;
    // The parser panics on some damaged records.
    catch_unwind(AssertUnwindSafe(|| read_records(input, mode, recording))).unwrap_or(Err(Problem::Damaged))
}

fn read_records(input: impl Read + Seek, mode: Mode, recording: &mut Recording) -> Result<(), Problem> {
    let PerfFileReader { mut perf_file, mut record_iter } =
        if mode == Mode::Pipe { PerfFileReader::parse_pipe(input)? } else { PerfFileReader::parse_file(input)? };
    let mut importer = Importer::new(&perf_file, mode, recording);
    while let Some(record) = record_iter.next_record(&mut perf_file)? {
        if let PerfFileRecord::EventRecord { attr_index, record } = record {
            let event = perf_file.event_attributes().get(attr_index).ok_or(Problem::Damaged)?;
            match GroupSample::of(&record, |id| perf_file.event_attributes().iter().any(|it| it.ids().contains(&id))) {
                Some(group) => importer.take_group(&group, &record, perf_file.event_attributes())?,
                None => importer.take(record.parse().map_err(|_| Problem::Damaged)?, event),
            }
        }
    }
    importer.finish();
    Ok(())
}

struct Importer<'a> {
    recording: &'a mut Recording,
    symboliser: Symboliser,
    lost: u64,
    has_stack_copies: bool,
    /// The last count of each counter of a group, by its id and its thread.
    counts: HashMap<(u64, Option<i32>), u64>,
}

impl<'a> Importer<'a> {
    fn new(file: &PerfFile, mode: Mode, recording: &'a mut Recording) -> Self {
        let mut symboliser = Symboliser::default();
        for object in file.build_ids().unwrap_or_default().into_values() {
            symboliser.expect_build(&object.path, object.build_id);
        }
        if mode == Mode::File {
            recording.builder.profile.header.command = file.cmdline().ok().flatten().map(|words| words.join(" "));
        }
        Self { recording, symboliser, lost: 0, has_stack_copies: false, counts: HashMap::new() }
    }

    fn take(&mut self, record: EventRecord, event: &AttributeDescription) {
        match record {
            EventRecord::Sample(sample) => self.sample(&sample, event),
            EventRecord::Mmap(map) if map.is_executable => {
                self.map(map.pid, [map.address, map.length, map.page_offset], map.path);
            }
            EventRecord::Mmap2(map) if map.protection & PROT_EXEC != 0 => {
                if let Mmap2FileId::BuildId(id) = map.file_id {
                    self.symboliser.expect_build(&map.path.as_slice(), id);
                }
                self.map(map.pid, [map.address, map.length, map.page_offset], map.path);
            }
            EventRecord::Fork(fork) if fork.pid != fork.ppid => self.symboliser.fork(fork.ppid, fork.pid),
            EventRecord::Comm(name) if name.is_execve => self.symboliser.exec(name.pid),
            EventRecord::Lost(lost) => self.lost = self.lost.saturating_add(lost.count),
            _ => {}
        }
    }

    /// Each event of the group gets what it has counted since the last sample.
    fn take_group(
        &mut self,
        group: &GroupSample,
        record: &RawEventRecord,
        events: &[AttributeDescription],
    ) -> Result<(), Problem> {
        let Ok(EventRecord::Sample(sample)) = group.rest(record).parse() else { return Err(Problem::Damaged) };
        for &(id, count) in &group.counts {
            let event = events.iter().find(|event| event.ids().contains(&id)).ok_or(Problem::Damaged)?;
            let thread = sample.tid.filter(|_| event.attr.flags.contains(AttrFlags::INHERIT));
            let period = count.saturating_sub(self.counts.insert((id, thread), count).unwrap_or(0));
            self.sample(&SampleRecord { period: Some(period), ..sample.clone() }, event);
        }
        Ok(())
    }

    fn map(&mut self, pid: i32, [address, length, offset]: [u64; 3], path: RawData) {
        let range = GuestAddr(address)..GuestAddr(address.saturating_add(length));
        if !range.is_empty() {
            self.symboliser.map(pid, Mapping { range, offset, path: &path.as_slice() });
        }
    }

    fn sample(&mut self, sample: &SampleRecord, event: &AttributeDescription) {
        let mut frames: Vec<Frame> = Vec::new();
        for (address, is_return) in addresses(sample) {
            let frame = self.symboliser.frame(sample.pid.unwrap_or_default(), address, is_return, self.recording);
            // Frames that are known only by their object would look like recursion.
            if frame.position.address != 0 || frames.last().is_none_or(|last| last.function != frame.function) {
                frames.push(frame);
            }
        }
        let fixed = match event.attr.sampling_policy {
            SamplingPolicy::Period(period) => period.get(),
            _ => 1,
        };
        self.has_stack_copies |= sample.user_stack.is_some();
        self.recording.add(event.name().unwrap_or("event"), sample.period.unwrap_or(fixed), &frames);
    }

    fn finish(self) {
        let warnings = &mut self.recording.warnings;
        warnings.extend(self.symboliser.warnings());
        if self.lost > 0 {
            warnings.push(format!("perf lost {} samples; give it a larger buffer with `perf record -m`", self.lost));
        }
        if self.has_stack_copies {
            warnings.push("callers from `--call-graph dwarf` are left out; import what `perf script` prints".into());
        }
    }
}

/// A sample's addresses, innermost first, and whether each is where a call returns to.
fn addresses(sample: &SampleRecord) -> Vec<(GuestAddr, bool)> {
    let chain = sample.callchain.iter().flat_map(|chain| (0..chain.len()).filter_map(|index| chain.get(index)));
    let (mut addresses, mut is_return) = (Vec::new(), false);
    for entry in chain {
        // A marker begins the kernel's frames and the program's, each of which starts where it was interrupted.
        if entry < PERF_CONTEXT_MAX {
            addresses.push((GuestAddr(entry), is_return));
        }
        is_return = entry < PERF_CONTEXT_MAX;
    }
    if addresses.is_empty() {
        addresses.extend(sample.ip.map(|address| (GuestAddr(address), false)));
    }
    addresses
}
