//! A checksum for compiler outputs.
//!
//! Build scripts are not optimised, and SHA-256 then takes longer over megabytes of PTX than all
//! the rest of a cached build. This guards against accidents only.

/// The checksum of `bytes`, as text.
pub fn of(bytes: &[u8]) -> String {
    const ODD: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
    // Each round is a bijection, so a change within one block always changes the result.
    let round = |sum: u128, block: [u8; 16]| {
        let mixed = (sum ^ u128::from_le_bytes(block)).wrapping_mul(ODD);
        mixed ^ (mixed >> 61)
    };
    let (blocks, rest) = bytes.as_chunks();
    let mut last = [0; 16];
    last[..rest.len()].copy_from_slice(rest);
    let mut sum = ODD;
    for block in blocks {
        sum = round(sum, *block);
    }
    format!("{:032x}-{}", round(sum, last), bytes.len())
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    #[test]
    fn every_flipped_bit_and_every_length_has_its_own_sum() {
        let zeros = [0u8; 70];
        let mut sums: HashSet<String> =
            (0..=70).map(|length| super::of(&zeros[..length])).collect();
        for bit in 0..70 * 8 {
            let mut flipped = zeros;
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(sums.insert(super::of(&flipped)), "bit {bit}");
        }
    }
}
