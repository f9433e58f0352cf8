//! What the fuzz targets share. Each feature brings in only the crate that its targets need.

#[cfg(feature = "files")]
pub mod file;
#[cfg(feature = "fragments")]
pub mod fragment;
#[cfg(feature = "fragments")]
pub mod hcal;
#[cfg(feature = "conditions")]
pub mod record;

/// A new file with these contents.
#[cfg(any(feature = "files", feature = "conditions"))]
pub fn temporary_file(bytes: &[u8]) -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut file, bytes).unwrap();
    file
}
