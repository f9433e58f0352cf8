//! What can be wrong with ECAL data, and what is normal and only counted.

crate::kinds! {
    /// The kinds of ECAL fault and count.
    pub enum EcalKind in Ecal {
        /// The fragment's CRC-16 is wrong. It was unpacked all the same.
        Crc: Warning,
        /// Channels found in the data.
        Channels: Seen,
    }
}
