//! What can be wrong with ECAL data, and what is normal and only counted.

crate::kinds! {
    pub enum EcalKind in Ecal {
        /// The fragment's CRC-16 is wrong. It was unpacked all the same.
        Crc: Warning,
        /// The FED header or trailer is malformed, but the DCC's own header is sound. It was unpacked all the same.
        Framing: Warning,
        /// The FED header names another FED. The fragment was dropped.
        FedId: Error,
        /// The DCC sent an empty event, as it does when its buffers are full.
        EmptyEvent: Error,
        /// The fragment is shorter than a DCC header, or not as long as that header says. It was dropped.
        EventLength: Error,
        /// The trigger is neither physics nor calibration. The fragment's crystals were dropped.
        TriggerType: Error,
        /// A block runs past the end of the fragment. It was dropped with all that follow.
        Truncated: Error,
        /// Words remain after the last tower that the DCC header announces. They were dropped.
        LeftOver: Error,
        /// A block of trigger primitives timed out, or has a wrong card, size, bunch crossing or event number. Some
        /// or all of its primitives are missing.
        TriggerBlock: Error,
        /// The block of selective-readout flags timed out, and the flags are missing; or it has a wrong size, bunch
        /// crossing or event number, and the fragment's crystals were dropped as well.
        SrBlock: Error,
        /// The DCC reports a timeout, a link, header or length error, or a full buffer for a tower, and sent no data.
        TowerStatus: Error,
        /// The word where a tower should start has another tower's number. The tower was dropped.
        TowerId: Error,
        /// The DCC header announces a tower that the card does not have, and its block is not there.
        NoSuchTower: Warning,
        /// A tower's bunch crossing or event number is not the DCC's. The tower was dropped.
        TowerSync: Error,
        /// A tower does not have ten samples a crystal. It was dropped.
        SampleCount: Error,
        /// A tower's length is impossible. It was dropped, and unless the length is 0, so were the towers after it.
        BlockLength: Error,
        /// A crystal's number is out of range or out of order. It was dropped with the rest of its tower.
        CrystalOrder: Error,
        /// In a tower read without suppression, a crystal has a wrong number. It was dropped.
        CrystalId: Error,
        /// A frame has samples of gain id 0 that do not look like saturation. It was dropped.
        GainZero: Error,
        /// A frame returns to a higher gain sooner than the electronics can. It was dropped.
        GainSwitch: Error,
        /// Crystals and towers with bad data that the channel status marks as dead.
        KnownDead: Normal,
        /// Blocks of the laser monitoring diodes, which are not crystals.
        MonitoringBlocks: Normal,
        /// Fragments of ECAL FEDs that read no crystals, such as the laser's digitiser.
        OtherFeds: Normal,
        /// Endcap channels with no crystal in the electronics map.
        Uncabled: Unmatched,
        /// The event is far from the laser measurements, so its energies may be off. Use the laser conditions of its
        /// run, or check the event's time.
        LaserTime: Warning,
        /// Hits for which the laser measurements give no usable correction, so that none was made.
        LaserFallback: Unusual,
        /// Digis that give no hit because of their channel's status.
        ExcludedStatus: Normal,
        /// Digis that give no hit because a conditions record has no row for their crystal.
        NoConditions: Unmatched,
        /// Channels found in the data.
        Channels: Seen,
    }
}
