//! The module id, which makes the names of a source's internal symbols unique in a program.
//!
//! From CUDA 11.8 to 13.5 it reads `_<tag>_<length>_<file name>_<symbol>`. The tag is the CRC-32 of
//! the source's absolute path. A source that defines no external symbol has a hash and the tool's
//! process id in the symbol's place, or from 12.9 on the value of `--frandom-seed`.

use super::bytes;

/// The part of the id that comes from the source's absolute path.
pub fn tag(path: &str) -> String {
    const POLYNOMIAL: u32 = 0xEDB8_8320;
    let step = |crc: u32, _| (crc >> 1) ^ (POLYNOMIAL * (crc & 1));
    let crc = path.bytes().fold(!0, |crc, byte| (0..8).fold(crc ^ u32::from(byte), step));
    format!("{:08x}", !crc)
}

/// Whether PTX has the tag in its data, which it writes as a list of numbers.
pub fn is_in_data(ptx: &[u8], tag: &str) -> bool {
    let numbers = Vec::from_iter(tag.bytes().map(|byte| byte.to_string()));
    [", ", ","].iter().any(|comma| bytes::contains(ptx, numbers.join(comma)))
}

/// Whether PTX has a name of the kinds that contain the id, even if a later release changes the tag.
pub fn is_in_names(ptx: &[u8]) -> bool {
    ["_INTERNAL_", "_GLOBAL__N_", "__nv_static_"].iter().any(|part| bytes::contains(ptx, part))
}

/// If `text` has an id that ends in the process id `process`, gives that id with `seed` instead.
pub fn without_process_id(text: &[u8], tag: &str, process: u32, seed: u32) -> Option<String> {
    let start = bytes::find(text, format!("_{tag}_").as_bytes())?;
    let (length, rest) = bytes::number(&text[start + tag.len() + 2..])?;
    let after_name = rest.get(1 + length as usize..)?;
    let after_hash = after_name.get("_12345678".len()..)?;
    let stem = str::from_utf8(&text[start..text.len() - after_name.len()]).ok()?;
    after_hash.starts_with(format!("_{process}").as_bytes()).then(|| format!("{stem}_{seed:08x}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tag_is_the_standard_crc() {
        assert_eq!(tag("123456789"), "cbf43926");
        assert!(is_in_data(b"{95, 99, 98, 102, 52, 51, 57, 50, 54, 95}", "cbf43926"));
    }

    #[test]
    fn only_an_id_with_the_process_id_is_replaced() {
        let ptx = b"_ZN40_INTERNAL_5c33b5cc_4_t_cu_6dd45b61_2375042_GLOBAL__N_";
        let fixed = without_process_id(ptx, "5c33b5cc", 23750, 0xabc);
        assert_eq!(fixed.as_deref(), Some("_5c33b5cc_4_t_cu_00000abc"));
        assert_eq!(without_process_id(ptx, "5c33b5cc", 777, 0), None);
        for end in 0..ptx.len() - "42_GLOBAL__N_".len() {
            assert_eq!(without_process_id(&ptx[..end], "5c33b5cc", 23750, 0), None);
        }
    }
}
