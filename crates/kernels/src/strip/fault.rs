//! What can be wrong with strip data, and what is normal and only counted.

crate::kinds! {
    pub enum StripKind in Strip {
        /// The fragment is too short for its headers and trailer. The FED was dropped.
        TooShort: Error,
        /// The tracker header's format byte is unknown. The FED was dropped.
        UnknownFormat: Error,
        /// The header type is neither full debug nor APV error. The FED was dropped.
        UnknownHeaderType: Error,
        /// The readout mode is unknown. The FED was dropped.
        UnknownMode: Error,
        /// The FED is in spy mode, which is not unpacked.
        SpyMode: Error,
        /// The header or trailer lacks its marker, or the trailer gives another length. The FED was dropped.
        Framing: Error,
        /// The header's source id is no strip FED's, or the DAQ flagged it as unexpected. The FED was dropped.
        SourceId: Error,
        /// The DAQ flagged a transmission error on the S-Link. The FED was dropped.
        Transmission: Error,
        /// A front-end unit's buffer overflowed. The FED was dropped.
        Overflow: Error,
        /// A channel would begin after the end of the payload. The FED was dropped.
        ChannelMissing: Error,
        /// A channel's length is less than that of its header. The FED was dropped.
        ChannelTooShort: Error,
        /// A channel's length points outside the payload. The FED was dropped.
        ChannelTooLong: Error,
        /// The fragment's CRC-16 is wrong, so the FED was dropped.
        CrcRejected: Error,
        /// The fragment's CRC-16 is wrong. It was unpacked all the same.
        Crc: Warning,
        /// The header names another strip FED. The fragment was unpacked as that of the FED it is filed under.
        OtherFed: Warning,
        /// An enabled front-end unit sent no data for its twelve channels.
        UnitMissing: Error,
        /// A channel is unlocked or out of sync, or an APV reports an error or a wrong address. It was dropped.
        ChannelStatus: Error,
        /// A channel is unlocked or out of sync, or an APV reports an error or a wrong address. It was kept, as asked.
        ChannelStatusIgnored: Warning,
        /// A channel's length does not suit its readout mode. It was dropped.
        ChannelLength: Error,
        /// A zero-suppressed channel's packet code is unknown. It was read as 8-bit data.
        PacketCode: Warning,
        /// A virgin-raw channel's packet code is unknown. It was dropped.
        RawPacketCode: Error,
        /// A run of strips starts before the previous one ends. The offline chain drops the channel, the trigger's the
        /// rest of it.
        Unordered: Error,
        /// The lengths of a channel's runs of strips do not add up to its own, so strips are misread or lost.
        RunLength: Error,
        /// A run of strips passes the end of its channel. The excess was taken as strips of the next APV pair.
        RunPastChannel: Warning,
        /// A run of strips passes the end of its module, or into strips that the next channel sent. The excess was
        /// dropped.
        ExcessStrips: Error,
        /// The event has virgin raw strips, which give no clusters without the record strip.pedestals.
        VirginRawMode: Error,
        /// In earlier outputs: the FED is in processed raw mode, which gave digis and no clusters.
        ProcessedRawMode: Error,
        /// The FED is in scope mode, which gives digis and no clusters.
        ScopeMode: Error,
        /// In earlier outputs: an APV is in the hybrid format of heavy-ion runs. Its strips were dropped.
        HybridApv: Error,
        /// Channels with strips in them.
        Channels: Seen,
        /// Channels with strips in them that the cabling does not list.
        Uncabled: Unmatched,
        /// Channels with strips that lack a pedestal, or a positive noise or gain, in the conditions. Those strips join no
        /// cluster.
        Uncalibrated: Unmatched,
        /// Cabled channels on disabled front-end units.
        Disabled: Normal,
        /// Channels with bad status bits that the conditions mark as bad, or that no cabling vouches for.
        KnownBad: Normal,
        /// Channels with the packet code 0 of simulations made before 2015, read as 8-bit data.
        ZeroPacketCode: Normal,
        /// APVs that fired as a whole, and had their common mode subtracted.
        ApvShots: Normal,
        /// Channels with strips in the 10-bit format of heavy-ion runs, in which an APV may be sent whole.
        HybridChannels: Normal,
        /// APVs of those channels that were sent whole, and were zero-suppressed in software.
        HybridApvs: Normal,
    }
}
