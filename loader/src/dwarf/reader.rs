//! The reader that `gimli` and `addr2line` get.

use crate::bytes::{Bytes, to_text};
use gimli::{EndianReader, Error, LittleEndian, ReaderOffsetId, Result};
use std::borrow::Cow;

/// An [`EndianReader`] that copies text. That one lends its bytes as `str`, which a mapped file's must never be.
#[derive(Clone, Debug)]
pub(super) struct Reader(EndianReader<LittleEndian, Bytes>);

impl Reader {
    pub(super) fn new(bytes: Bytes) -> Self {
        Self(EndianReader::new(bytes, LittleEndian))
    }

    pub(super) fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }
}

impl gimli::Reader for Reader {
    type Endian = LittleEndian;
    type Offset = usize;

    fn to_string(&self) -> Result<Cow<'_, str>> {
        String::from_utf8(self.bytes().to_vec()).map(Cow::Owned).map_err(|_| Error::BadUtf8)
    }

    fn to_string_lossy(&self) -> Result<Cow<'_, str>> {
        Ok(to_text(self.bytes()).into())
    }

    #[inline]
    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    #[inline]
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn empty(&mut self) {
        self.0.empty();
    }

    #[inline]
    fn truncate(&mut self, length: usize) -> Result<()> {
        self.0.truncate(length)
    }

    #[inline]
    fn offset_from(&self, base: &Self) -> usize {
        self.0.offset_from(&base.0)
    }

    #[inline]
    fn offset_id(&self) -> ReaderOffsetId {
        self.0.offset_id()
    }

    #[inline]
    fn lookup_offset_id(&self, id: ReaderOffsetId) -> Option<usize> {
        self.0.lookup_offset_id(id)
    }

    #[inline]
    fn find(&self, byte: u8) -> Result<usize> {
        self.0.find(byte)
    }

    #[inline]
    fn skip(&mut self, length: usize) -> Result<()> {
        self.0.skip(length)
    }

    #[inline]
    fn split(&mut self, length: usize) -> Result<Self> {
        self.0.split(length).map(Self)
    }

    #[inline]
    fn to_slice(&self) -> Result<Cow<'_, [u8]>> {
        self.0.to_slice()
    }

    #[inline]
    fn read_slice(&mut self, buffer: &mut [u8]) -> Result<()> {
        self.0.read_slice(buffer)
    }
}
