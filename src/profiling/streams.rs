//! Gives each run of `--verify` the standard descriptors as the first run found them.

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::unistd::{dup2_stderr, dup2_stdout};
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;

type Redirect = fn(&File) -> nix::Result<()>;

/// A standard descriptor that is a regular file. A program can ask how far such a file has been read or written.
struct Stream {
    file: File,
    inode: (u64, u64),
    position: u64,
    size: u64,
}

impl Stream {
    fn of(descriptor: impl AsFd) -> Option<Self> {
        let mut file = File::from(descriptor.as_fd().try_clone_to_owned().ok()?);
        let status = file.metadata().ok().filter(|status| status.is_file())?;
        let position = file.stream_position().ok()?;
        Some(Self { file, inode: (status.dev(), status.ino()), position, size: status.len() })
    }

    /// A temporary file that looks the same, and where the first byte written to it will be.
    fn stand_in(&self) -> io::Result<(File, u64)> {
        let (mut file, flags) = (tempfile::tempfile()?, OFlag::from_bits_retain(fcntl(&self.file, FcntlArg::F_GETFL)?));
        file.set_len(self.size)?;
        file.seek(SeekFrom::Start(self.position))?;
        fcntl(&file, FcntlArg::F_SETFL(flags & OFlag::O_APPEND))?;
        Ok((file, if flags.contains(OFlag::O_APPEND) { self.size } else { self.position }))
    }
}

pub struct Streams {
    input: Option<Stream>,
    /// Each file with the descriptors that lead to it.
    outputs: Vec<(Stream, Vec<Redirect>)>,
}

impl Streams {
    /// Notes how they are now.
    pub fn note() -> Self {
        let mut outputs: Vec<(Stream, Vec<Redirect>)> = Vec::new();
        let both: [(_, Redirect); 2] = [
            (Stream::of(io::stdout()), |file| dup2_stdout(file)),
            (Stream::of(io::stderr()), |file| dup2_stderr(file)),
        ];
        for (stream, redirect) in both.into_iter().filter_map(|(stream, redirect)| Some((stream?, redirect))) {
            match outputs.iter_mut().find(|(other, _)| other.inode == stream.inode) {
                Some((_, redirects)) => redirects.push(redirect),
                None => outputs.push((stream, vec![redirect])),
            }
        }
        Self { input: Stream::of(io::stdin()), outputs }
    }

    /// Does `run` with the input rewound. Its output is added to the real files afterwards.
    pub fn replay<T>(&mut self, run: impl FnOnce() -> T) -> io::Result<T> {
        if let Some(input) = &mut self.input {
            input.file.seek(SeekFrom::Start(input.position))?;
        }
        let stand_ins = self.outputs.iter().map(|(stream, _)| stream.stand_in()).collect::<io::Result<Vec<_>>>()?;
        for ((_, redirects), (file, _)) in self.outputs.iter().zip(&stand_ins) {
            redirects.iter().try_for_each(|redirect| redirect(file))?;
        }
        let outcome = run();
        for (stream, redirects) in &self.outputs {
            redirects.iter().try_for_each(|redirect| redirect(&stream.file))?;
        }
        for ((stream, _), (mut file, start)) in self.outputs.iter_mut().zip(stand_ins) {
            file.seek(SeekFrom::Start(start))?;
            io::copy(&mut file, &mut stream.file)?;
        }
        Ok(outcome)
    }
}
