//! Opens a trace file as plain, gzip or zstd data.

use encoding_rs_io::DecodeReaderBytesBuilder;
use std::fs::File;
use std::io::{self, BufRead, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::mpsc::{Receiver, sync_channel};

pub(super) enum Source {
    /// An uncompressed file. Random access allows reading parts in parallel, and reading details again for output.
    Plain {
        file: File,
        size: u64,
    },
    Stream(Box<dyn Read + Send>),
}

impl Source {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        let mut magic = Vec::with_capacity(4);
        (&mut file).take(4).read_to_end(&mut magic)?;
        if metadata.is_file() && matches!(magic[..], [b'{', 1..=255, ..]) {
            return Ok(Self::Plain { file, size: metadata.len() });
        }
        let reader = io::Cursor::new(magic.clone()).chain(file);
        let bytes: Box<dyn Read + Send> = match magic[..] {
            [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(reader)),
            // The second magic number is a skippable frame, which pzstd writes first.
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                let mut decoder = zstd::Decoder::new(reader)?;
                decoder.window_log_max(31)?;
                Box::new(decoder)
            }
            _ => Box::new(reader),
        };
        let utf8_reader = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Self::Stream(Box::new(utf8_reader)))
    }
}

/// Reads `stream` on a separate thread, which exits when the returned reader is dropped.
pub(super) fn read_ahead(mut stream: Box<dyn Read + Send>) -> Box<dyn Read + Send> {
    const CHUNK_BYTES: usize = 256 << 10;
    let (sender, chunks) = sync_channel(8);
    std::thread::spawn(move || {
        loop {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            let result = (&mut stream).take(CHUNK_BYTES as u64).read_to_end(&mut chunk);
            if sender.send(Ok(chunk)).is_err() || !matches!(result, Ok(CHUNK_BYTES)) {
                return result.map(drop).or_else(|error| sender.send(Err(error)));
            }
        }
    });
    Box::new(ReadAhead { chunks, current: io::Cursor::default() })
}

struct ReadAhead {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: io::Cursor<Vec<u8>>,
}

impl Read for ReadAhead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.fill_buf()?.is_empty() {
            let Ok(chunk) = self.chunks.recv() else { break };
            self.current = io::Cursor::new(chunk?);
        }
        self.current.read(buffer)
    }
}

/// A reader with its own offset into a file that other threads also read.
pub(super) struct ReadAt<'a> {
    file: &'a File,
    offset: u64,
}

impl<'a> ReadAt<'a> {
    pub fn new(file: &'a File, offset: u64) -> Self {
        Self { file, offset }
    }
}

impl Read for ReadAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
