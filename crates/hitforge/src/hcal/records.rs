//! From the conditions records to each cell's constants.

use std::sync::Arc;

use hitforge_conditions::hcal::{
    Cells, ChannelQuality, EffectivePedestalWidths, EffectivePedestals, Gains, Pedestal, PedestalWidths,
    Pedestals, QieData, QieType, QieTypes, RecoParam, RecoParams, ResponseCorrections, SipmCharacteristic,
    SipmCharacteristics, SipmParameter, SipmParameters, SipmType, TimeCorrections,
};
use hitforge_conditions::{Error, Kind, Result, Snapshot, Table};
use hitforge_kernels::hcal::fault::HcalKind;
use hitforge_kernels::hcal::qie::{Coder, Scale};
use hitforge_kernels::hcal::{HcalId, Subdetector};

use super::tables::{Builder, Tables};
use super::{Calibration, Config};

/// The records that any cell needs.
const ALWAYS: &[Kind] = &[
    Kind::of::<QieTypes>(),
    Kind::of::<QieData>(),
    Kind::of::<Pedestals>(),
    Kind::of::<PedestalWidths>(),
    Kind::of::<Gains>(),
    Kind::of::<ResponseCorrections>(),
    Kind::of::<TimeCorrections>(),
    Kind::of::<ChannelQuality>(),
    Kind::of::<SipmParameters>(),
    Kind::of::<RecoParams>(),
];

/// The records that the reconstruction reads with these conditions. Some are needed for QIE11 only.
pub(super) fn needed(config: &Config, snapshot: &Snapshot) -> Vec<Kind> {
    let (saturation, dark_current) = needs_of_sipms(config, snapshot);
    let mut kinds = ALWAYS.to_vec();
    kinds.extend(saturation.then_some(Kind::of::<SipmCharacteristics>()));
    if dark_current {
        kinds.extend([Kind::of::<EffectivePedestals>(), Kind::of::<EffectivePedestalWidths>()]);
    }
    kinds
}

/// Whether the SiPMs' characteristics are needed, and whether the effective pedestals are.
fn needs_of_sipms(config: &Config, snapshot: &Snapshot) -> (bool, bool) {
    let is_qie11 = |(_, chip): (HcalId, &QieType)| *chip == QieType::QIE11;
    let has_sipms = snapshot.get::<QieTypes>().map_or(true, |chips| chips.iter().any(is_qie11));
    (has_sipms, has_sipms && config.hbhe.effective_pedestals)
}

/// The tables of every cell. One that lacks a constant gets an entry that says which.
pub(super) fn tables(config: &Config, snapshot: &Snapshot) -> Result<Tables> {
    snapshot.require(&needed(config, snapshot))?;
    let (records, mut builder) = (Records::read(config, snapshot)?, Builder::new(config));
    for cell in HcalId::all() {
        match records.calibration(cell) {
            Ok(calibration) => builder.add(&calibration).map_err(|why| {
                Error::Inconsistent(format!("hcal.reco_params cannot be used for {cell}: {why}"))
            })?,
            Err(reason) => builder.refuse(reason),
        }
    }
    Ok(builder.finish(true))
}

struct Records<'a> {
    config: &'a Config,
    chips: Arc<Cells<QieType>>,
    coders: Arc<Cells<Coder>>,
    pedestals: Arc<Cells<Pedestal>>,
    widths: Arc<Cells<Pedestal>>,
    effective: Option<[Arc<Cells<Pedestal>>; 2]>,
    gains: Arc<Cells<[f32; 4]>>,
    responses: Arc<Cells<f32>>,
    times: Arc<Cells<f32>>,
    statuses: Arc<Cells<u32>>,
    sipms: Arc<Cells<SipmParameter>>,
    sipm_types: Option<Arc<Table<SipmType, SipmCharacteristic>>>,
    settings: Arc<Cells<RecoParam>>,
    /// Nominal settings cannot know the readout of a run, so then each frame tells where its sum begins.
    trusts_first_sample: bool,
}

impl<'a> Records<'a> {
    fn read(config: &'a Config, snapshot: &Snapshot) -> Result<Self> {
        let (saturation, dark_current) = needs_of_sipms(config, snapshot);
        let effective =
            || Ok([snapshot.get::<EffectivePedestals>()?, snapshot.get::<EffectivePedestalWidths>()?]);
        let settings = snapshot.get::<RecoParams>()?;
        if let Some((cell, _)) = settings.iter().find(|(_, row)| !row.is_packed()) {
            return Err(Error::Inconsistent(format!(
                "hcal.reco_params has the form of before 2011 for {cell}, which names no pulse shape: give a newer \
                 table, or leave it out and use --fill-nominal"
            )));
        }
        Ok(Self {
            config,
            chips: snapshot.get::<QieTypes>()?,
            coders: snapshot.get::<QieData>()?,
            pedestals: snapshot.get::<Pedestals>()?,
            widths: snapshot.get::<PedestalWidths>()?,
            effective: dark_current.then(effective).transpose()?,
            gains: snapshot.get::<Gains>()?,
            responses: snapshot.get::<ResponseCorrections>()?,
            times: snapshot.get::<TimeCorrections>()?,
            statuses: snapshot.get::<ChannelQuality>()?,
            sipms: snapshot.get::<SipmParameters>()?,
            sipm_types: saturation.then(|| snapshot.get::<SipmCharacteristics>()).transpose()?,
            settings,
            trusts_first_sample: !snapshot.is_nominal::<RecoParams>()?,
        })
    }

    /// A cell's constants, or why it gets no hit. Only those that its hit depends on are asked for.
    fn calibration(&self, cell: HcalId) -> Result<Calibration, HcalKind> {
        let is_bad = |cell| self.statuses.get(cell).map(|&status| self.config.is_bad(status));
        if is_bad(cell).ok_or(HcalKind::NoChannelQuality)? {
            return Err(HcalKind::BadChannel);
        }
        let chip = *self.chips.get(cell).ok_or(HcalKind::NoQieType)?;
        let coder = self.coders.get(cell).ok_or(HcalKind::NoQieData)?;
        let in_fc =
            InFc { coder, scale: if chip == QieType::QIE8 { Scale::SevenBit } else { Scale::EightBit } };
        let pedestals = in_fc.means(self.pedestals.get(cell).ok_or(HcalKind::NoPedestal)?);
        let response = self.responses.get(cell).ok_or(HcalKind::NoResponseCorrection)?;
        let gains = self.gains.get(cell).ok_or(HcalKind::NoGain)?.map(|gain| gain * response);
        let mut own = Calibration::new(cell.subdetector(), chip, *coder, pedestals, gains);

        if chip == QieType::QIE10 {
            let partner = if cell.is_second_anode() { cell.first_anode() } else { cell.second_anode() };
            own.has_bad_partner = is_bad(partner) == Some(true);
        } else {
            let settings = *self.settings.get(cell).ok_or(HcalKind::NoRecoParam)?;
            own.pulse_shape = settings.pulse_shape();
            own.first_sample = self.trusts_first_sample.then_some(settings.first_sample() as u8);
            own.samples_to_add = settings.samples_to_add() as u8;
            own.containment_phase_ns = settings.corrects_containment().then_some(settings.phase_ns());
            own.corrects_time_slew = settings.corrects_time_slew();
            if matches!(cell.subdetector(), Subdetector::Hb | Subdetector::He) {
                self.add_noise_and_saturation(cell, in_fc, &mut own)?;
            } else {
                own.time_correction_ns = *self.times.get(cell).ok_or(HcalKind::NoTimeCorrection)?;
            }
        }
        own.flaw().map_or(Ok(own), |_| Err(HcalKind::UnusableConstants))
    }

    fn add_noise_and_saturation(
        &self,
        cell: HcalId,
        in_fc: InFc,
        own: &mut Calibration,
    ) -> Result<(), HcalKind> {
        let (sipm, is_sipm) =
            (self.sipms.get(cell).ok_or(HcalKind::NoSipmParameter)?, own.qie_type == QieType::QIE11);
        (own.fc_by_pe, own.noise_correlation) = (sipm.fc_by_pe, sipm.noise_correlation);
        if let Some(types) = self.sipm_types.as_ref().filter(|_| is_sipm) {
            own.nonlinearity = types.get(sipm.sipm_type).ok_or(HcalKind::NoSipmCharacteristic)?.nonlinearity;
        }
        if let Some([means, widths]) = self.effective.as_ref().filter(|_| is_sipm) {
            own.effective_pedestals = in_fc.means(means.get(cell).ok_or(HcalKind::NoEffectivePedestal)?);
            own.effective_widths = in_fc.widths(widths.get(cell).ok_or(HcalKind::NoEffectivePedestalWidth)?);
        } else {
            own.widths = in_fc.widths(self.widths.get(cell).ok_or(HcalKind::NoPedestalWidth)?);
        }
        Ok(())
    }
}

/// Converts pedestals that are given in ADC counts, as CMSSW's `HcalDbService` does.
#[derive(Clone, Copy)]
struct InFc<'a> {
    coder: &'a Coder,
    scale: Scale,
}

impl InFc<'_> {
    /// Interpolates between the charges of the counts on either side.
    fn means(self, row: &Pedestal) -> [f32; 4] {
        let convert = |capacitor: usize| {
            let counts = row.values[capacitor];
            let below = (counts as u8).min(self.scale.max_adc() - 1);
            let [low, high] = [below, below + 1].map(|adc| self.coder.charge(self.scale, adc, capacitor));
            low + (high - low) * (counts - f32::from(below))
        };
        if row.is_adc() { std::array::from_fn(convert) } else { row.values }
    }

    /// Scales by the narrowest bin.
    fn widths(self, row: &Pedestal) -> [f32; 4] {
        let convert = |capacitor: usize| row.values[capacitor] * self.coder.step(self.scale, 0, capacitor);
        if row.is_adc() { std::array::from_fn(convert) } else { row.values }
    }
}
