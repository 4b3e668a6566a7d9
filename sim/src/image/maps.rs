//! The text of `/proc/PID/maps`: read once after `exec`, and written for the program without the tracer's parts.

use super::layout;
use crate::files::Inodes;
use crate::space::{Content, FileId, MappedFile, Placed, Region, Space, page_down};
use events::GuestAddr;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

const NAME_COLUMN: usize = 73;
/// Within the 256 bytes that careless readers allow for a line.
const EVEN_LINE: usize = 254;
const PROTECTIONS: [(i32, u8); 3] = [(libc::PROT_READ, b'r'), (libc::PROT_WRITE, b'w'), (libc::PROT_EXEC, b'x')];

/// The kernel's own mappings, such as the vDSO, are [`Content::Hidden`].
pub(crate) fn parse(text: &[u8]) -> Vec<Placed> {
    text.split(|&byte| byte == b'\n').filter_map(parse_line).filter(|(range, _)| range.start < layout::END).collect()
}

fn parse_line(line: &[u8]) -> Option<Placed> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut text = || std::str::from_utf8(fields.next()?).ok();
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let ((start, end), flags, offset) = (text()?.split_once('-')?, text()?.as_bytes(), hex(text()?)?);
    let ((major, minor), inode) = (text()?.split_once(':')?, text()?.parse().ok()?);
    let content = match fields.next().unwrap_or_default().trim_ascii_start() {
        b"" | b"[heap]" => Content::Anonymous,
        b"[stack]" => Content::Stack,
        [b'[', ..] => Content::Hidden,
        path => {
            let id = FileId { device: libc::makedev(hex(major)? as u32, hex(minor)? as u32), inode };
            Content::File(
                Rc::new(MappedFile { id, path: OsStr::from_bytes(path).into() }),
                GuestAddr(hex(start)?) - offset,
            )
        }
    };
    let protection = PROTECTIONS.iter().filter(|(_, letter)| flags.contains(letter)).map(|(bit, _)| bit).sum();
    Some((GuestAddr(hex(start)?)..GuestAddr(hex(end)?), Region::private(protection, content)))
}

/// `stack_pointer` is that of the thread that asks. With `even`, the lines of files have one length whatever their
/// folder, so that reading them, as Rust's runtime does, costs the same in any checkout.
pub(crate) fn render(space: &Space, stack_pointer: GuestAddr, even: bool, mut inodes: Option<&mut Inodes>) -> Vec<u8> {
    let mut text = Vec::new();
    for (std::ops::Range { mut start, end }, region) in space.regions() {
        let (mut offset, mut id) = (0, FileId { device: 0, inode: 0 });
        let name: &[u8] = match &region.content {
            Content::Hidden => continue,
            Content::Anonymous => b"",
            Content::Heap => b"[heap]",
            Content::Stack => {
                let deepest = Some(page_down(stack_pointer)).filter(|page| (start..end).contains(page));
                start = start.max((layout::STACK_END - layout::STACK_SIZE).min(deepest.unwrap_or(end)));
                b"[stack]"
            }
            Content::File(file, origin) => {
                (offset, id) = (start - *origin, inodes.as_mut().map_or(file.id, |it| it.translate(file.id, false)));
                file.path.as_os_str().as_bytes()
            }
        };
        if start >= end {
            continue;
        }
        let flags = PROTECTIONS.map(|(bit, letter)| if region.protection & bit != 0 { letter as char } else { '-' });
        let (flags, sharing) = (String::from_iter(flags), if region.shared { 's' } else { 'p' });
        let (major, minor) = (libc::major(id.device), libc::minor(id.device));
        let head = format!(
            "{:08x}-{:08x} {flags}{sharing} {offset:08x} {major:02x}:{minor:02x} {} ",
            start.0, end.0, id.inode
        );
        let width = match region.content {
            Content::Anonymous => 0,
            Content::File(..) if even => EVEN_LINE.saturating_sub(name.len()),
            _ => NAME_COLUMN,
        };
        let _ = write!(text, "{head:width$}");
        text.extend(name.iter().chain(b"\n"));
    }
    text
}

/// The text of `smaps`, given that of `maps`. It calls all that is mapped resident.
pub(crate) fn with_sizes(maps: &[u8]) -> Vec<u8> {
    let entry = |line: &[u8]| {
        let size = parse_line(line).map_or(0, |(range, _)| (range.end - range.start) / 1024);
        let sizes = ["Size:", "Rss:", "Pss:", "Private_Dirty:"].map(|name| format!("{name:16}{size:8} kB\n"));
        [line, sizes.concat().as_bytes()].concat()
    };
    maps.split_inclusive(|&byte| byte == b'\n').flat_map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_is_the_kernels_but_for_hidden_parts() {
        let shown = "00400000-00401000 r-xp 00001000 fe:00 247030                             /opt/a b\n\
                     7f0000000000-7f0000002000 rw-p 00000000 00:00 0 \n";
        let all = format!("{shown}7f0000004000-7f0000005000 r-xp 00000000 00:00 0                          [vdso]\n");
        let mut space = Space::default();
        parse(all.as_bytes()).into_iter().for_each(|(range, region)| space.insert(range, region));
        assert_eq!(String::from_utf8(render(&space, GuestAddr(0), false, None)).unwrap(), shown);
    }
}
