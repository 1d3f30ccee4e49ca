use std::io;

use js_sys::Uint8Array;
use web_sys::{Blob, FileReaderSync};

/// Reads part of a file, waiting for it as only a worker may. Returns how many bytes there were.
pub fn read_at(file: &Blob, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    let read = || {
        let part = file.slice_with_f64_and_f64(offset as f64, offset as f64 + buffer.len() as f64)?;
        FileReaderSync::new()?.read_as_array_buffer(&part)
    };
    let bytes = read()
        .map_err(|_| io::Error::other("the browser can no longer read it; it may have changed or moved"))?;
    let view = Uint8Array::new(&bytes);
    let count = view.length() as usize;
    view.copy_to(&mut buffer[..count]);
    // Frees it now. The collector would let hundreds of megabytes gather. Older browsers lack this.
    let _ = bytes.transfer_with_length(0);
    Ok(count)
}
