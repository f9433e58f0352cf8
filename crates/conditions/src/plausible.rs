//! Whether constants make physical sense: one check for each record, whatever its source.
//!
//! Neither a payload nor a bare table names its members, so another record, unit or order of columns can be read without
//! a fault. Single channels may well be odd, so a record is judged by the median of each subdetector. The limits are ours:
//! they lie well outside the real tables that we know, and a factor of 1000 or another record lies outside them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use hitforge_kernels::ecal::EcalId;
use hitforge_kernels::ecal::multifit::TEMPLATE_PEAK;
use hitforge_kernels::hcal::HcalId;
use hitforge_kernels::strip::APV_STRIPS;
use hitforge_kernels::strip::suppression::signed_pedestal;

use crate::median::median;
use crate::record::Erased;
use crate::{Channel, Kind, Record, Table, Text, ecal, hcal, strip};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    /// A record with all its patches.
    Whole,
    /// One patch, whose channels are often the odd ones.
    Patch,
}

/// Fewer channels than those of one ECAL tower have no median to speak of.
const FEW_CHANNELS: usize = 25;
/// How far beyond the usual limits a patch may lie, or a few channels.
const LENIENCE: f32 = 5.0;
/// About as many channels of a table are looked at.
const SAMPLE: usize = 2000;
/// A table with fewer channels may be all bad ones.
const MANY_CHANNELS: usize = 5000;
/// Half of the strips of the tracker's 72784 APVs, as CMSSW's `SiStripDetInfo.dat` has them.
const HALF_OF_ALL_STRIPS: usize = 72_784 * APV_STRIPS / 2;
/// The code in an ECAL status word, and the bits "off" and "masked" in one of the HCAL.
const ECAL_STATUS_CODE: u16 = 0x1f;
const HCAL_OFF_OR_MASKED: u32 = 0b11;

type Verdict = Result<(), String>;

/// Defines `doubt` from lines `Record, Record => |data, scope| verdict;`.
macro_rules! checks {
    ($($($record:ty),+ => $check:expr;)*) => {
        /// Why these cannot well be the constants of this record.
        pub(crate) fn doubt(kind: Kind, data: &Erased, scope: Scope) -> Option<String> {
            $($(if kind == Kind::of::<$record>() {
                let check: fn(&<$record as Record>::Data, Scope) -> Verdict = $check;
                return check(data.downcast_ref()?, scope).err();
            })+)*
            None
        }
    };
}

checks! {
    ecal::Pedestals => |table, scope| (0..3).try_for_each(|gain| {
        expect(table, scope, "pedestal", 100.0..=400.0, |gains| gains[gain].mean)?;
        expect(table, scope, "noise", 0.0..=30.0, |gains| gains[gain].rms)
    });
    ecal::GainRatios => |table, scope| {
        expect(table, scope, "gain 12 over 6", 1.5..=2.5, |ratio| ratio.gain12_over6)?;
        expect(table, scope, "gain 6 over 1", 4.5..=7.5, |ratio| ratio.gain6_over1)
    };
    ecal::PulseShapes => |table, scope| expect(table, scope, "peak", 0.8..=1.2, |shape| shape[TEMPLATE_PEAK]);
    ecal::PulseCovariances => |table, scope| expect(table, scope, "variance", 0.0..=0.01, |matrix| matrix[1][1]);
    ecal::TimeBias => |curves, _| ecal::Part::ALL.into_iter().zip(&curves.0).try_for_each(|(part, curve)| {
        expect_median("shift in ns", part.subdetector(), -25.0..=25.0, curve.shifts.iter().copied())
    });
    ecal::TimeCalibration, ecal::TimeCalibrationCc =>
        |table, scope| expect(table, scope, "time in ns", -25.0..=25.0, |&ns| ns);
    ecal::TimeOffset, ecal::TimeOffsetCc => |table, scope| expect(table, scope, "offset in ns", -25.0..=25.0, |&ns| ns);
    ecal::AdcToGev => |table, scope| expect(table, scope, "GeV per count", 0.005..=0.5, |&gev| gev);
    ecal::Intercalibration => |table, scope| expect(table, scope, "factor", 0.2..=10.0, |&factor| factor);
    ecal::ChannelStatus => |table, scope| expect_most_good(table, scope, |status| status & ECAL_STATUS_CODE != 0);
    ecal::LaserRatios => |drift, scope| expect(&drift.values, scope, "ratio", 0.02..=10.0, |points| points[1]);
    // A linear correction of 0 is taken for none.
    ecal::LinearCorrections => |drift, scope| expect(&drift.values, scope, "factor", 0.0..=10.0, |points| points[1]);
    ecal::LaserReference => |table, scope| expect(table, scope, "reference", 0.05..=10.0, |&value| value);
    ecal::LaserAlpha => |table, scope| expect(table, scope, "alpha", 0.0..=3.0, |&alpha| alpha);
    ecal::TriggerSaturation => |table, scope| expect(table, scope, "energy in GeV", 16.0..=1024.0, |&gev| gev as f32);

    hcal::QieData => |table, scope| expect(table, scope, "slope per fC", 0.005..=5.0, |coder| coder.slopes[0]);
    hcal::Pedestals, hcal::EffectivePedestals => |table, scope| expect_charges(table, scope, "pedestal", 5000.0, 64.0);
    hcal::PedestalWidths, hcal::EffectivePedestalWidths =>
        |table, scope| expect_charges(table, scope, "width", 1000.0, 32.0);
    hcal::Gains => |table, scope| {
        expect(table, scope, "gain in GeV/fC", 1e-5..=2.0, |gains| gains[0])?;
        expect_most_good(table, scope, |gains| gains[0] == 0.0)
    };
    hcal::ResponseCorrections => |table, scope| {
        expect(table, scope, "factor", 0.05..=20.0, |&factor| factor)?;
        expect_most_good(table, scope, |factor| factor == 0.0)
    };
    hcal::TimeCorrections => |table, scope| expect(table, scope, "time in ns", -100.0..=100.0, |&ns| ns);
    hcal::ChannelQuality => |table, scope| expect_most_good(table, scope, |status| status & HCAL_OFF_OR_MASKED != 0);
    hcal::SipmParameters => |table, scope| expect(table, scope, "fcByPE", 0.0..=500.0, |sipm| sipm.fc_by_pe);
    hcal::SipmCharacteristics => |table, scope| expect(table, scope, "parLin1", 0.5..=2.0, |sipm| sipm.nonlinearity[0]);

    strip::Noise => |table, scope| {
        let counts = |tenths: &[u16; APV_STRIPS]| f32::from(tenths[APV_STRIPS / 2]) / 10.0;
        expect(table, scope, "noise in ADC counts", 1.0..=25.0, counts)
            .map_err(|cause| cause + "; a row per strip takes ADC counts, and anything else tenths of a count")
    };
    strip::Pedestals => |table, scope| {
        let counts = |pedestals: &[u16; APV_STRIPS]| f32::from(signed_pedestal(pedestals[APV_STRIPS / 2]));
        expect(table, scope, "pedestal in ADC counts", -128.0..=700.0, counts)
    };
    strip::Gain, strip::ParticleGain => |table, scope| {
        expect(table, scope, "gain", 0.2..=5.0, |&gain| gain)
            .map_err(|cause| cause + "; the heights of tick marks are strip.tick_heights")
    };
    strip::TickHeights => |table, scope| expect(table, scope, "height in ADC counts", 100.0..=1023.0, |&height| height);
    strip::BadStrips, strip::BadApvs, strip::BadModules, strip::OfflineBadStrips => |set, _| {
        match set.iter().map(|(_, strips)| strips.len()).sum() {
            ..=HALF_OF_ALL_STRIPS => Ok(()),
            count => Err(format!("it marks {count} strips as bad, which is most of the tracker")),
        }
    };
}

/// A channel, as far as its table is judged.
trait Judged: Channel {
    /// Whether its row holds for a whole subdetector, and so cannot be an odd one.
    const STANDS_FOR_MANY: bool = false;

    /// The subdetector, where those of one table differ.
    fn subdetector(self) -> Option<&'static str> {
        None
    }
}

impl Judged for ecal::Part {
    const STANDS_FOR_MANY: bool = true;

    fn subdetector(self) -> Option<&'static str> {
        Some(self.name())
    }
}

impl Judged for EcalId {
    fn subdetector(self) -> Option<&'static str> {
        Some(ecal::Part::of(self).name())
    }
}

impl Judged for HcalId {
    fn subdetector(self) -> Option<&'static str> {
        Some(HcalId::subdetector(self).name())
    }
}

impl Judged for hcal::SipmType {
    const STANDS_FOR_MANY: bool = true;
}

impl Judged for strip::Apv {}

/// Refuses a table in which the median of one quantity is not `usual` in some subdetector.
fn expect<K: Judged, V>(
    table: &Table<K, V>,
    scope: Scope,
    what: &str,
    usual: RangeInclusive<f32>,
    pick: impl Fn(&V) -> f32,
) -> Verdict {
    // Unused channels are often given 0, and so is a whole subdetector.
    let counts = |value: f32| value.is_finite() && (value != 0.0 || usual.contains(&0.0));
    let step = (table.len() / SAMPLE) | 1;
    let mut subdetectors = BTreeMap::<_, Vec<f32>>::new();
    for (channel, value) in table.iter().step_by(step).map(|(channel, value)| (channel, pick(value))) {
        if counts(value) {
            subdetectors.entry(channel.subdetector()).or_default().push(value);
        }
    }
    if subdetectors.is_empty() && scope == Scope::Whole {
        return expect_median(what, None, usual, table.iter().map(|(_, value)| pick(value)));
    }
    subdetectors.into_iter().try_for_each(|(subdetector, values)| {
        let may_be_odd = !K::STANDS_FOR_MANY && (scope == Scope::Patch || values.len() < FEW_CHANNELS);
        expect_median(what, subdetector, if may_be_odd { widened(&usual) } else { usual.clone() }, values)
    })
}

fn widened(usual: &RangeInclusive<f32>) -> RangeInclusive<f32> {
    let high = usual.end() * LENIENCE;
    (if *usual.start() > 0.0 { usual.start() / LENIENCE } else { -high })..=high
}

fn expect_median(
    what: &str,
    subdetector: Option<&str>,
    limits: RangeInclusive<f32>,
    values: impl IntoIterator<Item = f32>,
) -> Verdict {
    match median(values) {
        Some(median) if !limits.contains(&median) => Err(format!(
            "the median {what}{} is {median}, not {} to {}, so this seems to be another record or unit",
            subdetector.map(|name| format!(" of {name}")).unwrap_or_default(),
            limits.start(),
            limits.end()
        )),
        _ => Ok(()),
    }
}

/// Each row of the HCAL's pedestals and widths has its own unit.
fn expect_charges(
    table: &hcal::Cells<hcal::Pedestal>,
    scope: Scope,
    what: &str,
    most_fc: f32,
    most_adc: f32,
) -> Verdict {
    [(false, "fC", most_fc), (true, "ADC counts", most_adc)].into_iter().try_for_each(
        |(is_adc, unit, most)| {
            let pick = |row: &hcal::Pedestal| if row.is_adc() == is_adc { row.values[0] } else { f32::NAN };
            expect(table, scope, &format!("{what} in {unit}"), 0.0..=most, pick)
        },
    )
}

fn expect_most_good<K: Channel, V: Copy>(
    table: &Table<K, V>,
    scope: Scope,
    is_bad: fn(V) -> bool,
) -> Verdict {
    let bad = table.iter().filter(|(_, status)| is_bad(**status)).count();
    if scope == Scope::Whole && table.len() >= MANY_CHANNELS && 2 * bad > table.len() {
        return Err(format!(
            "it marks {bad} of {} channels as bad, so this seems to be another record",
            table.len()
        ));
    }
    Ok(())
}

/// Records that hold the same quantity, so that a printed table of one is a fair start for the others.
const ALIKE: &[&[&str]] = &[
    &[ecal::TimeCalibration::NAME, ecal::TimeCalibrationCc::NAME],
    &[ecal::TimeOffset::NAME, ecal::TimeOffsetCc::NAME],
    &[hcal::Pedestals::NAME, hcal::EffectivePedestals::NAME],
    &[hcal::PedestalWidths::NAME, hcal::EffectivePedestalWidths::NAME],
    &[strip::Gain::NAME, strip::ParticleGain::NAME],
    &[
        strip::BadStrips::NAME,
        strip::BadApvs::NAME,
        strip::BadModules::NAME,
        strip::OfflineBadStrips::NAME,
        strip::UnpoweredModules::NAME,
    ],
];

/// What `conditions show` prints opens with the name of its record, which may be another.
pub(crate) fn doubt_of_listing(kind: Kind, text: &Text) -> Option<String> {
    let (first, _) = text.numbered_lines().next()?;
    let (name, _) = first.strip_prefix("# ")?.split_once(": ")?;
    let listed = Kind::all().find(|own| own.name == name && *own != kind)?;
    let is_alike = ALIKE.iter().any(|names| names.contains(&kind.name) && names.contains(&listed.name));
    (!is_alike).then(|| format!("its first line says that it is a table of {name}"))
}
