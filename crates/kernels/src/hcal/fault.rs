//! What can be wrong with HCAL data, and what is normal and only counted.

crate::kinds! {
    /// The kinds of HCAL fault and count.
    pub enum HcalKind in Hcal {
        /// The fragment's CRC-16 is wrong. It was unpacked all the same.
        Crc: Warning,
        /// Channels found in the data.
        Channels: Seen,
    }
}
