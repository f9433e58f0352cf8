//! What can be wrong with HCAL data, and what is normal and only counted.

crate::kinds! {
    pub enum HcalKind in Hcal {
        /// The fragment's CRC-16 is wrong. It was unpacked all the same.
        Crc: Warning,
        /// The fragment's header or trailer does not agree with its id or length. It was dropped.
        FedFraming: Error,
        /// A fragment or a board is in a format that holds no known frames. It was dropped.
        UnknownFormat: Error,
        /// A board that takes part in the run sent no data.
        MissingBoard: Error,
        /// A uHTR's data is cut into blocks. It was dropped, as in CMSSW.
        SegmentedBoard: Error,
        /// A board's length does not fit its fragment or its own contents. It was dropped.
        BoardLength: Error,
        /// A uHTR names another crate than the AMC13 does. It was dropped.
        WrongCrate: Error,
        /// The DCC found an HTR's CRC wrong. The board was dropped.
        SpigotCrc: Error,
        /// The AMC13 found a uHTR's CRC wrong. The board was unpacked all the same.
        BoardCrc: Warning,
        /// A board's event number, length or slot was not what the crate expected. It was unpacked all the same.
        BoardOutOfStep: Warning,
        /// Words have no channel header, or one of a flavor that this kind of board does not send. They were skipped.
        UnknownFlavor: Error,
        /// A frame is from a chip that the cell in the map cannot have. It was dropped.
        WrongChip: Error,
        /// A frame has no samples, or another number than its FED's first frame from that kind of chip. It was dropped.
        FrameLength: Error,
        /// A QIE8 or QIE11 frame is marked with a link error, or as not valid. It was dropped.
        LinkError: Error,
        /// A QIE8 frame's capacitor ids do not rotate, or a QIE11 frame is marked so. It was dropped.
        CapidError: Error,
        /// A cell or trigger tower came twice in one event. The first frame was kept, and this one dropped.
        RepeatedCell: Error,
        /// Channels found in the data.
        Channels: Seen,
        /// Channels that are not in the electronics map.
        Uncabled: Unmatched,
        /// Trigger channels that are not in the electronics map.
        UncabledTriggers: Normal,
        /// Channels that read no cell: calibration, laser monitor, ZDC and spare ones.
        Auxiliary: Normal,
        /// Words that only fill a board's data up.
        Padding: Normal,
        /// Blocks of a uHTR's technical data.
        TechnicalData: Normal,
        /// Boards that read no cells: uMNio and technical trigger.
        ServiceBoards: Normal,
        /// A frame marks no sample of interest, or the one that it marks or a key names is past its end. It has no hit.
        NoSampleOfInterest: Error,
        /// A frame is from another kind of chip than `hcal.qie_types` says, so the constants are not its own. It has no hit.
        WrongQieType: Error,
        /// `hcal.qie_types` has no usable row for a cell with data. It has no hit.
        NoQieType: Error,
        /// `hcal.qie_data` has no usable row for a cell with data. It has no hit.
        NoQieData: Error,
        /// `hcal.pedestals` has no usable row for a cell with data. It has no hit.
        NoPedestal: Error,
        /// `hcal.pedestal_widths` has no usable row for a cell with data. It has no hit.
        NoPedestalWidth: Error,
        /// `hcal.effective_pedestals` has no usable row for a cell with data. It has no hit.
        NoEffectivePedestal: Error,
        /// `hcal.effective_pedestal_widths` has no usable row for a cell with data. It has no hit.
        NoEffectivePedestalWidth: Error,
        /// `hcal.gains` has no usable row for a cell with data. It has no hit.
        NoGain: Error,
        /// `hcal.response_corrections` has no usable row for a cell with data. It has no hit.
        NoResponseCorrection: Error,
        /// `hcal.time_corrections` has no usable row for a cell with data. It has no hit.
        NoTimeCorrection: Error,
        /// `hcal.channel_quality` has no usable row for a cell with data. It has no hit.
        NoChannelQuality: Error,
        /// `hcal.sipm_parameters` has no usable row for a cell with data. It has no hit.
        NoSipmParameter: Error,
        /// `hcal.sipm_characteristics` has no usable row for a cell with data. It has no hit.
        NoSipmCharacteristic: Error,
        /// `hcal.reco_params` has no usable row for a cell with data. It has no hit.
        NoRecoParam: Error,
        /// A cell's constants make no sense together, such as a pulse shape that does not exist or a sum of no samples. It has no hit.
        UnusableConstants: Error,
        /// Channels that have no hit because their constants are missing or are not theirs.
        Uncalibrated: Unmatched,
        /// Channels that `hcal.channel_quality` marks as bad. They have no hit.
        BadChannel: Normal,
        /// Channels that zero suppression would have dropped. They have no hit.
        MarkAndPass: Normal,
        /// HB and HE frames whose sample of interest is out of place. They were fitted, but the readout's timing is off.
        ShiftedSampleOfInterest: Unusual,
        /// Fits that did not converge. Their hits have that quality bit.
        FitNotConverged: Unusual,
        /// `hcal.hf_windows` has no row for a phototube with data. It has no hit.
        NoHfWindows: Error,
        /// An HF anode's sample of interest lacks its OK bit. The other anode of its phototube counts twice.
        AnodeLost: Error,
        /// An HF anode's frame has a link error, or another sample without its OK bit. It was used, and its hit is marked.
        AnodeFrameError: Warning,
        /// QIE11 frames with stuck ADC codes, wrong capacitor ids or a sample's link error. Their hits have a quality bit.
        DoubtfulFrame: Unusual,
        /// Second anodes of HF phototubes whose first has a QIE8, as were tried in 2016. They have no part in the hit.
        TestAnode: Normal,
    }
}
