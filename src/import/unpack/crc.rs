//! CRC-32 at several GB/s with nothing but XOR, since WebAssembly has no carry-less multiply.
//!
//! x³⁰⁰ + x¹⁵⁵ + x¹¹⁷ + x⁸⁹ + 1 is a multiple of the CRC's polynomial, and stays one with x⁶⁴ for x
//! (the Chorba method). So a word can be cleared, and XORed into
//! four later words, without changing the checksum. What is left at the end goes through the tables.

const DEGREE: usize = 300;
/// How far back the words lie that are folded into a word.
const TAPS: [usize; 4] = [145, 183, 211, DEGREE];
/// No word depends on another this close, so a run of them is folded with SIMD.
const RUN: usize = 144;
const RUNS_AT_A_TIME: usize = 16;

/// The checksum of whatever had the checksum `before`, followed by `bytes`.
pub fn update(before: u32, bytes: &[u8]) -> u32 {
    let by_tables = |before: u32, bytes: &[u8]| {
        let mut hasher = crc32fast::Hasher::new_with_initial(before);
        hasher.update(bytes);
        hasher.finalize()
    };
    let runs = (bytes.len() / 8).saturating_sub(DEGREE) / RUN;
    if runs == 0 {
        return by_tables(before, bytes);
    }
    let (folded, rest) = bytes.split_at(runs * RUN * 8);
    let mut words = [0_u64; DEGREE + RUN * RUNS_AT_A_TIME];
    let mut state = u64::from(!before);
    for block in folded.as_chunks::<8>().0.chunks(RUN * RUNS_AT_A_TIME) {
        for (index, run) in block.as_chunks::<RUN>().0.iter().enumerate() {
            let (earlier, new) = words[index * RUN..].split_at_mut(DEGREE);
            let [a, b, c, d] = TAPS.map(|tap| &earlier[DEGREE - tap..][..RUN]);
            for (at, word) in new[..RUN].iter_mut().enumerate() {
                *word = u64::from_le_bytes(run[at]) ^ a[at] ^ b[at] ^ c[at] ^ d[at];
            }
            new[0] ^= std::mem::take(&mut state);
        }
        words.copy_within(block.len()..block.len() + DEGREE, 0);
    }
    let mut rest = rest.to_vec();
    for (at, word) in rest.as_chunks_mut::<8>().0[..DEGREE].iter_mut().enumerate() {
        let reaching = TAPS.iter().filter(|&&tap| at < tap).map(|tap| words[DEGREE + at - tap]);
        *word = reaching.fold(u64::from_le_bytes(*word), |word, earlier| word ^ earlier).to_le_bytes();
    }
    // Cleared words leave the register at zero, which is what this initial value gives.
    by_tables(u32::MAX, &rest)
}

#[cfg(test)]
mod tests {
    #[test]
    fn folding_gives_the_tables_checksum() {
        let mut random = fastrand::Rng::with_seed(5);
        let bytes: Vec<u8> = (0..60_000).map(|_| random.u8(..)).collect();
        for _ in 0..200 {
            let (first, second) = bytes[..random.usize(1..bytes.len())].split_at(random.usize(..2));
            assert_eq!(
                super::update(super::update(0, first), second),
                crc32fast::hash(&[first, second].concat())
            );
        }
        assert_eq!(super::update(0, b"123456789"), 0xCBF4_3926);
    }
}
