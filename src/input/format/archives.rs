//! Knows packed files by their first bytes. One that is not unpacked must be refused, or it would parse without an error.

/// The bytes by which a kind of file is known.
pub type Magic = &'static [u8];

/// With the byte that names its one method, so that a binary trace is seldom taken for it.
pub const GZIP: Magic = b"\x1f\x8b\x08";
pub const XZ: Magic = b"\xfd7zXZ\0";
const ZSTD: Magic = b"\x28\xb5\x2f\xfd";
/// The skippable frame with which `pzstd` begins.
const ZSTD_SKIPPABLE: Magic = b"\x50\x2a\x4d\x18";
/// The kinds that are unpacked as they are read.
pub const UNPACKED: [Magic; 4] = [GZIP, XZ, ZSTD, ZSTD_SKIPPABLE];

/// Fails with the cause if `head` is the start of a packed file.
pub fn reject_packed(head: &[u8]) -> Result<(), &'static str> {
    let has_at = |offset: usize, mark: &[u8]| head.get(offset..).is_some_and(|rest| rest.starts_with(mark));
    let is_zip = has_at(0, b"PK\x03\x04") || has_at(0, b"\xD0\xCF\x11\xE0");
    let is_tar = has_at(257, b"ustar\0") || has_at(257, b"ustar  \0");
    let is_7zip = has_at(0, b"7z\xBC\xAF");
    let is_lz4 = has_at(0, b"\x04\x22\x4D\x18");
    let is_bzip2 = has_at(0, b"BZh") && has_at(4, b"1AY&SY");
    // LZMA has no mark of its own. These are its usual settings, and a size that was not known.
    let is_lzma = has_at(0, b"\x5D\0\0") && has_at(5, &[0xFF; 8]);
    let is_compress = has_at(0, b"\x1F\x9D\x90");
    // These are read, so here they lie within a file that has been unpacked already.
    let is_packed_twice = UNPACKED.iter().any(|mark| has_at(0, mark));
    if is_packed_twice {
        Err("this is compressed twice: unpack it once")
    } else if is_zip {
        Err("this is a zip archive or a spreadsheet: unpack it, or save it as CSV")
    } else if is_tar {
        Err("this is a tar archive: unpack it")
    } else if is_7zip || is_lz4 || is_bzip2 || is_lzma || is_compress {
        Err("this is packed by bzip2, LZ4, LZMA, 7-Zip or compress, and only gzip, zstd and xz are read: unpack it")
    } else {
        Ok(())
    }
}
