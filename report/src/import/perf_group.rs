//! Samples that carry the counts of a whole group of events, as `perf record -e '{a,b}:S'` makes them.

use linux_perf_data::linux_perf_event_reader::{RawData, RawEventRecord, ReadFormat, RecordType, SampleFormat};

/// A sample, taken apart.
pub struct GroupSample {
    /// The id of each counter, and its count since it was opened.
    pub counts: Vec<(u64, u64)>,
    rest: Vec<u8>,
}

impl GroupSample {
    /// `None` for any other record. perf_event_open(2) gives the layout.
    pub fn of(record: &RawEventRecord, is_id: impl Fn(u64) -> bool) -> Option<Self> {
        let (sample, read) = (record.parse_info.sample_format, record.parse_info.read_format);
        let has_group = sample.contains(SampleFormat::READ) && read.contains(ReadFormat::GROUP | ReadFormat::ID);
        let bytes = (record.record_type == RecordType::SAMPLE && has_group).then(|| record.data.as_slice())?;
        let words = bytes.as_chunks::<8>().0;
        let earlier = SampleFormat::IDENTIFIER
            | SampleFormat::IP
            | SampleFormat::TID
            | SampleFormat::TIME
            | SampleFormat::ADDR
            | SampleFormat::ID
            | SampleFormat::STREAM_ID
            | SampleFormat::CPU
            | SampleFormat::PERIOD;
        let start = (sample & earlier).bits().count_ones() as usize;
        let times = (read & (ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING)).bits().count_ones();
        let (first, members) = (start + 1 + times as usize, u64::from_le_bytes(*words.get(start)?) as usize);
        let members_of = |size: usize| {
            let group = words.get(first..)?.get(..members.checked_mul(size)?)?;
            let counts: Vec<_> =
                group.chunks(size).map(|it| (u64::from_le_bytes(it[1]), u64::from_le_bytes(it[0]))).collect();
            let fits =
                counts.iter().all(|&(id, _)| is_id(id)) && (members > 1 || group.get(2).is_none_or(|it| *it == [0; 8]));
            fits.then_some((group, counts))
        };
        // Newer kernels add a count of lost samples to each value and id. The parser drops the flag that says so.
        let (group, counts) = members_of(3).or_else(|| members_of(2))?;
        Some(Self { counts, rest: [&bytes[..8 * start], &bytes[8 * (first + group.len())..]].concat() })
    }

    /// The record without the counts, which its parser would misread.
    pub fn rest<'a>(&'a self, record: &RawEventRecord) -> RawEventRecord<'a> {
        let mut parse_info = record.parse_info;
        parse_info.sample_format.remove(SampleFormat::READ);
        RawEventRecord::new(record.record_type, record.misc, RawData::Single(&self.rest), parse_info)
    }
}
