//! The list of kernels. An entry point has the name of its kernel's type.

macro_rules! entries {
    ($($($module:ident)::+ => $($kernel:ident),+;)+) => {$(
        entries!(@ [$($module)::+] $($kernel)+);
    )+};
    (@ $module:tt $($kernel:ident)+) => {$(
        entries!(@one $module $kernel);
    )+};
    (@one [$($module:tt)+] $kernel:ident) => {
        #[allow(non_snake_case, improper_ctypes_definitions)]
        #[unsafe(no_mangle)]
        extern "ptx-kernel" fn $kernel(kernel: hitforge_kernels::$($module)+::$kernel, items: usize) {
            crate::thread::run(kernel, items);
        }
    };
}

entries! {
    ecal => CountDigis, DigiOffsets, DigiColumns;
    ecal::dcc => IndexDcc, CheckTowers, FillDigis, UnpackTrigger;

    ecal::multifit => StartMultifit, Multifit, ExtendedMultifit, ScanAmplitude, Weights;
    ecal::time => CountRatioDigis, OrderRatioDigis, RatioTime, CorrelationTime;
    ecal::hit => MarkDead, MergeHits, BuildHits, RecoverHits, FlagSpikes, Coordinates, UncalibratedColumns;

    hcal::digi => WriteHcalFrames;
    hcal::digi_columns => DescribeHcalDigis, ReadHcalFrames;
    hcal::unpack => IndexHcalBoards, ListHcalChannels, CountHcalClaims, GatherHcalDigis, SettleHcalRepeats;
    hcal::hbhe => StartHbhe;
    hcal::mahi => Mahi, MahiPrefit, MahiCorrelationTime, MahiDerivativeTime;
    hcal::hf => HfAnodes, HfPhototubes;
    hcal::hf::noise => FindHfSuspects, FlagHfNoise;
    hcal::sum => HoHits;
    hcal::collect => HcalHitOffsets, CollectHbhe, CollectHf, CollectHo;

    strip::index => IndexStripFeds, MeasureStripSpans;
    strip::unpack => UnpackStripChannels;
    strip::digi_columns => CountStripDigis, ListStripDigis, PickStripEventRows;
    strip::shots => RemoveApvShots;
    strip::clusterizer => FindStripClusters;
    strip::cluster => WriteStripClusters;
}
