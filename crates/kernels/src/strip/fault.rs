//! What can be wrong with strip data, and what is normal and only counted.

crate::kinds! {
    /// The kinds of strip fault and count.
    pub enum StripKind in Strip {
        /// The fragment's CRC-16 is wrong. It was unpacked all the same.
        Crc: Warning,
        /// Channels found in the data.
        Channels: Seen,
    }
}
