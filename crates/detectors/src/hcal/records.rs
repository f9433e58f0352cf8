//! From the conditions records to each cell's constants.

use std::sync::Arc;

use hitforge_conditions::hcal::{
    Cells, ChannelQuality, EffectivePedestalWidths, EffectivePedestals, Gains, HPD, HfWindows, Pedestal,
    PedestalWidths, Pedestals, QieData, QieType, RecoParam, RecoParams, ResponseCorrections,
    SipmCharacteristic, SipmCharacteristics, SipmParameter, SipmParameters, SipmType, TimeCorrections,
    TubeWindows,
};
use hitforge_conditions::{Error, Result, Snapshot, Table};
use hitforge_kernels::hcal::fault::HcalKind;
use hitforge_kernels::hcal::hf_window::Window;
use hitforge_kernels::hcal::qie::{Coder, Scale};
use hitforge_kernels::hcal::{HcalId, Subdetector};

use super::hardware::{self, is_absence, needed};
use super::tables::{Builder, Tables};
use super::{Calibration, Config};

/// The tables of every cell. One that lacks a constant gets an entry that says which.
pub(super) fn tables(config: &Config, snapshot: &Snapshot) -> Result<Tables> {
    snapshot.require(&needed(config, snapshot))?;
    let records = Records::read(config, snapshot)?;
    let mut builder = Builder::new(config, records.windows.as_ref().map_or(&[], |windows| windows.edges()));
    let mut cells_with_settings = 0;
    let mut odd = Vec::new();
    for cell in HcalId::all() {
        builder.note_status(cell, records.statuses.get(cell).copied().unwrap_or(0));
        let (calibration, windows) = match records.calibration(cell) {
            Ok(found) => found,
            Err(reason) => {
                builder.refuse(reason);
                continue;
            }
        };
        cells_with_settings += usize::from(calibration.qie_type != QieType::QIE10);
        if let Err(why) = builder.add(&calibration, windows) {
            builder.refuse(HcalKind::NoRecoParam);
            odd.push((cell, why));
        }
    }
    match odd.first() {
        Some((cell, why)) if 2 * odd.len() > cells_with_settings => Err(Error::Inconsistent(format!(
            "hcal.reco_params cannot be used for {} of {cells_with_settings} cells, such as {cell}: {why}",
            odd.len()
        ))),
        _ => Ok(builder.finish(true)),
    }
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
    /// Without them, every cell of HB and HE has a hybrid photodiode.
    sipms: Option<Arc<Cells<SipmParameter>>>,
    sipm_types: Option<Arc<Table<SipmType, SipmCharacteristic>>>,
    settings: Arc<Cells<RecoParam>>,
    windows: Option<Arc<TubeWindows>>,
    /// Nominal settings cannot know the readout of a run, so then each frame tells where its sum begins.
    trusts_first_sample: bool,
}

impl<'a> Records<'a> {
    fn read(config: &'a Config, snapshot: &Snapshot) -> Result<Self> {
        let chips = hardware::chips(snapshot)?;
        let has_sipms = hardware::has(&chips, QieType::QIE11);
        let sipms = match snapshot.get::<SipmParameters>() {
            Err(error) if !has_sipms && is_absence::<SipmParameters>(&error) => None,
            found => Some(found?),
        };
        let windows = hardware::reads_windows(config, snapshot, &chips)
            .then(|| snapshot.get::<HfWindows>())
            .transpose()?;
        let effective =
            || Ok([snapshot.get::<EffectivePedestals>()?, snapshot.get::<EffectivePedestalWidths>()?]);
        let settings = snapshot.get::<RecoParams>()?;
        if 2 * settings.iter().filter(|(_, row)| !row.is_packed()).count() > settings.len() {
            return Err(Error::Obsolete {
                record: "hcal.reco_params",
                form: "before 2011, which names no pulse shape",
            });
        }
        Ok(Self {
            config,
            chips,
            coders: snapshot.get::<QieData>()?,
            pedestals: snapshot.get::<Pedestals>()?,
            widths: snapshot.get::<PedestalWidths>()?,
            effective: (has_sipms && config.hbhe.effective_pedestals).then(effective).transpose()?,
            gains: snapshot.get::<Gains>()?,
            responses: snapshot.get::<ResponseCorrections>()?,
            times: snapshot.get::<TimeCorrections>()?,
            statuses: snapshot.get::<ChannelQuality>()?,
            sipms,
            sipm_types: has_sipms.then(|| snapshot.get::<SipmCharacteristics>()).transpose()?,
            settings,
            windows,
            trusts_first_sample: !snapshot.is_nominal::<RecoParams>()?,
        })
    }

    /// A cell's constants and windows, or why it gets no hit. Only those that its hit depends on are asked for.
    fn calibration(&self, cell: HcalId) -> Result<(Calibration, Option<[Window; 2]>), HcalKind> {
        if cell.is_second_anode()
            && self.chips.get(cell.first_anode()) == Some(&QieType::QIE8)
            && self.chips.get(cell) == Some(&QieType::QIE10)
        {
            return Err(HcalKind::TestAnode);
        }
        let is_bad = self.is_bad(cell).ok_or(HcalKind::NoChannelQuality)?;
        let is_anode = self.chips.get(cell) == Some(&QieType::QIE10);
        if is_bad && (self.config.hf.channel_quality || !is_anode) {
            return Err(HcalKind::BadChannel);
        }
        let with_windows = |own| match self.windows.as_ref().filter(|_| is_anode) {
            Some(windows) => Ok((own, Some(windows.of_anode(cell).ok_or(HcalKind::NoHfWindows)?))),
            None => Ok((own, None)),
        };
        // A bad anode that is used all the same need not have constants.
        self.constants(cell)
            .and_then(with_windows)
            .map_err(|lack| if is_bad { HcalKind::BadChannel } else { lack })
    }

    fn is_bad(&self, cell: HcalId) -> Option<bool> {
        self.statuses.get(cell).map(|&status| self.config.is_bad(status))
    }

    fn constants(&self, cell: HcalId) -> Result<Calibration, HcalKind> {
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
            own.has_bad_partner = self.config.hf.channel_quality && self.is_bad(partner) == Some(true);
        } else {
            let settings =
                *self.settings.get(cell).filter(|row| row.is_packed()).ok_or(HcalKind::NoRecoParam)?;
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
        let is_sipm = own.qie_type == QieType::QIE11;
        let sipm = self
            .sipms
            .as_ref()
            .map_or(Some(&HPD), |sipms| sipms.get(cell))
            .ok_or(HcalKind::NoSipmParameter)?;
        own.fc_by_pe = sipm.fc_by_pe;
        own.noise_correlation = sipm.noise_correlation;
        if let Some(types) = self.sipm_types.as_ref().filter(|_| is_sipm) {
            own.nonlinearity = types.get(sipm.sipm_type).ok_or(HcalKind::NoSipmCharacteristic)?.nonlinearity;
        }
        if let Some([means, widths]) = self.effective.as_ref().filter(|_| is_sipm) {
            let means = means.get(cell).ok_or(HcalKind::NoEffectivePedestal)?;
            own.effective_pedestals = in_fc.means(means);
            own.effective_widths =
                in_fc.widths(widths.get(cell).ok_or(HcalKind::NoEffectivePedestalWidth)?, means);
        } else {
            let means = self.pedestals.get(cell).ok_or(HcalKind::NoPedestal)?;
            own.widths = in_fc.widths(self.widths.get(cell).ok_or(HcalKind::NoPedestalWidth)?, means);
        }
        Ok(())
    }
}

/// Converts pedestals that are given in ADC counts, as CMSSW has since June 2019
/// (`CalibFormats/HcalObjects/src/HcalDbService.cc`, cms-sw/cmssw afebfbb0b759).
#[derive(Clone, Copy)]
struct InFc<'a> {
    coder: &'a Coder,
    scale: Scale,
}

impl InFc<'_> {
    /// The whole count at or below `counts`, its charge, and what the next count has more.
    fn bin(self, counts: f32, capacitor: usize) -> [f32; 3] {
        let below = (counts as u8).min(self.scale.max_adc() - 1);
        let [low, high] = [below, below + 1].map(|adc| self.coder.charge(self.scale, adc, capacitor));
        [below.into(), low, high - low]
    }

    /// Interpolates between the charges of the counts on either side.
    fn means(self, row: &Pedestal) -> [f32; 4] {
        let convert = |capacitor: usize| {
            let [below, charge, step] = self.bin(row.values[capacitor], capacitor);
            charge + step * (row.values[capacitor] - below)
        };
        if row.is_adc() { std::array::from_fn(convert) } else { row.values }
    }

    /// Scales by the charge between the counts on either side of the pedestal.
    fn widths(self, row: &Pedestal, means: &Pedestal) -> [f32; 4] {
        let convert = |capacitor: usize| {
            let mean = means.values[capacitor];
            let counts = if means.is_adc() { mean } else { self.count_below(mean, capacitor).into() };
            let [_, _, step] = self.bin(counts, capacitor);
            step * row.values[capacitor]
        };
        if row.is_adc() { std::array::from_fn(convert) } else { row.values }
    }

    fn count_below(self, charge: f32, capacitor: usize) -> u8 {
        let nearest = self.coder.digitise(self.scale, charge, capacitor);
        nearest.saturating_sub((self.coder.charge(self.scale, nearest, capacitor) > charge).into())
    }
}
