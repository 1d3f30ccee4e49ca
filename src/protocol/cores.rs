//! How the files that are being read share the machine's cores.

/// A smaller file is read in about the time that it takes to start workers.
const LARGE_FILE_BYTES: u64 = 8 << 20;
/// More would only wait for the core that unpacks, or for the one that collects the events.
const MAX_SCANNERS: usize = 4;

/// How many cores scan a file's chunks ahead of its reader, when `files` are read at once. Each file
/// has two cores besides: one to unpack it and one to read it.
pub fn scanners(cores: usize, files: usize, file_bytes: u64) -> usize {
    let spare = (cores / files.max(1)).saturating_sub(2);
    if file_bytes < LARGE_FILE_BYTES { 0 } else { spare.min(MAX_SCANNERS) }
}
