//! The gzipped protocol buffer that pprof reads. Field numbers are those of its `profile.proto`.

use super::Stacks;
use callgraph::profile::Names;
use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use std::collections::BTreeMap;
use std::io::{self, Write};

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(int64, repeated, tag = "13")]
    comments: Vec<i64>,
    #[prost(int64, tag = "14")]
    default_sample_type: i64,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    name: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    /// Innermost first.
    #[prost(uint64, repeated, tag = "1")]
    location_ids: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "5")]
    file: i64,
    /// Stops pprof from looking for the file to name its functions.
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping_id: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function_id: u64,
    #[prost(int64, tag = "2")]
    line: i64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
    #[prost(int64, tag = "4")]
    file: i64,
    #[prost(int64, tag = "5")]
    start_line: i64,
}

/// Writes a sample type for each metric. The first is the default.
pub fn write_pprof(out: impl Write, stacks: &Stacks) -> io::Result<()> {
    let (mut strings, mut profile) = (Names::default(), Profile::default());
    let mut string = |text: &str| strings.intern(text).index() as i64;
    // The format reserves the first string.
    string("");
    for metric in stacks.metrics {
        profile.sample_types.push(ValueType { name: string(&metric.name), unit: string("count") });
    }
    profile.default_sample_type = profile.sample_types.first().map_or(0, |first| first.name);
    profile.comments.extend(stacks.is_estimate().then(|| string("Stacks are estimated from caller-callee pairs.")));

    // pprof takes the first mapping for the executable.
    let main = stacks.frames.iter().find(|frame| frame.name == "main");
    let mut mapping_ids = BTreeMap::new();
    for frame in main.into_iter().chain(&stacks.frames) {
        mapping_ids.entry(frame.object).or_insert_with(|| {
            let id = profile.mappings.len() as u64 + 1;
            profile.mappings.push(Mapping { id, file: string(frame.object), has_functions: true });
            id
        });
    }
    for (frame, id) in stacks.frames.iter().zip(1..) {
        let (line, mapping_id) = (frame.line.into(), mapping_ids[frame.object]);
        profile.functions.push(Function { id, name: string(frame.name), file: string(frame.file), start_line: line });
        profile.locations.push(Location { id, mapping_id, lines: vec![Line { function_id: id, line }] });
    }
    profile.samples.extend(stacks.samples().map(|(frames, values)| Sample {
        location_ids: frames.iter().rev().map(|&frame| frame as u64 + 1).collect(),
        values: values.iter().map(|&value| i64::try_from(value).unwrap_or(i64::MAX)).collect(),
    }));
    profile.strings = strings.iter().map(|(_, text)| text.into()).collect();

    let mut zipped = GzEncoder::new(out, Compression::default());
    zipped.write_all(&profile.encode_to_vec())?;
    zipped.finish().map(drop)
}
