//! The classes of CMSSW's `CondFormats/HcalObjects/interface`, as in cms-sw/cmssw 55ed5498ff47. `HcalSiPMParameter.h` is that of
//! 3ba2fb31364c, and `HcalSiPMCharacteristics.h` that of 04bc872eb0bb. The records and the label `effective` are those of
//! `CalibCalorimetry/HcalPlugins/src/HcalDbProducer.cc` (iarspider-cmssw/cmssw afebfbb0b759).

use hitforge_kernels::hcal::qie::Coder;
use hitforge_kernels::hcal::{ElectronicsId, HcalId};

use super::{Binding, stored};
use crate::conddb::archive::Numbered;
use crate::error::invalid;
use crate::hcal::*;
use crate::{Channel, Invalid, payload_class};

pub(super) const BINDINGS: &[Binding] = &[
    Binding::of::<ElectronicsMap>("HcalElectronicsMapRcd", "HcalElectronicsMap"),
    Binding::of::<QieTypes>("HcalQIETypesRcd", "HcalQIETypes"),
    Binding::of::<QieData>("HcalQIEDataRcd", "HcalQIEData"),
    Binding::of::<EffectivePedestals>("HcalPedestalsRcd", "HcalPedestals")
        .labelled("effective")
        .named(&["eff"]),
    Binding::of::<Pedestals>("HcalPedestalsRcd", "HcalPedestals"),
    Binding::of::<EffectivePedestalWidths>("HcalPedestalWidthsRcd", "HcalPedestalWidths")
        .labelled("effective")
        .named(&["eff"]),
    Binding::of::<PedestalWidths>("HcalPedestalWidthsRcd", "HcalPedestalWidths"),
    Binding::of::<Gains>("HcalGainsRcd", "HcalGains"),
    Binding::of::<ResponseCorrections>("HcalRespCorrsRcd", "HcalRespCorrs"),
    Binding::of::<TimeCorrections>("HcalTimeCorrsRcd", "HcalTimeCorrs"),
    Binding::of::<ChannelQuality>("HcalChannelQualityRcd", "HcalChannelQuality"),
    Binding::of::<SipmParameters>("HcalSiPMParametersRcd", "HcalSiPMParameters"),
    Binding::of::<SipmCharacteristics>("HcalSiPMCharacteristicsRcd", "HcalSiPMCharacteristics"),
    Binding::of::<RecoParams>("HcalRecoParamsRcd", "HcalRecoParams"),
    Binding::of::<HfWindows>("HFPhase1PMTParamsRcd", "HcalItemCollById<HFPhase1PMTData>"),
];

payload_class! {
    /// A class such as `HcalGains`, which adds nothing to its container.
    pub(super) struct Plain<T> { base: Container<T> }
    /// `HcalPedestals` or `HcalPedestalWidths`.
    pub(super) struct WithUnit<T> { base: Container<T>, unit_is_adc: bool }
    /// `HcalCondObjectContainer`. Each item has its cell's id, which is 0 in an unused place.
    struct Container<T> {
        base: ContainerBase,
        hb_container: Vec<T>,
        he_container: Vec<T>,
        ho_container: Vec<T>,
        hf_container: Vec<T>,
        ht_container: Vec<T>,
        zdc_container: Vec<T>,
        calib_container: Vec<T>,
        castor_container: Vec<T>,
    }
    /// `HcalCondObjectContainerBase`, whose members are all transient: it has a preamble and nothing else.
    struct ContainerBase {}

    pub(super) struct HcalQieType { m_id: u32, m_value: u32 }
    pub(super) struct HcalQieCoder { m_id: u32, m_offset: Numbered<f32, 16>, m_slope: Numbered<f32, 16> }
    pub(super) struct HcalPedestal { m_id: u32, m_value: Numbered<f32, 4>, m_width: Numbered<f32, 4> }
    pub(super) struct HcalPedestalWidth { m_id: u32, m_sigma: Numbered<f32, 16> }
    pub(super) struct HcalGain { m_id: u32, m_value: Numbered<f32, 4> }
    /// `HcalRespCorr` or `HcalTimeCorr`.
    pub(super) struct HcalCorrection { m_id: u32, m_value: f32 }
    pub(super) struct HcalChannelStatus { m_id: u32, m_status: u32 }
    pub(super) struct HcalRecoParam { m_id: u32, m_param1: u32, m_param2: u32 }
    pub(super) struct HcalSipmParameter { id: u32, type_: i32, fc_by_pe: f32, dark_current: f32, auxi1: i32, auxi2: f32 }

    pub(super) struct HcalSipmCharacteristics { m_p_items: Vec<SipmItem> }
    struct SipmItem { type_: i32, pixels: i32, par_lin: Numbered<f32, 3>, cross_talk: f32, auxi1: i32, auxi2: f32 }

    pub(super) struct HcalElectronicsMap { m_p_items: Vec<PrecisionItem>, m_t_items: Vec<TriggerItem> }
    struct PrecisionItem { m_id: u32, m_el_id: u32 }
    struct TriggerItem { m_trig_id: u32, m_el_id: u32 }
}

stored! {
    ElectronicsMap: HcalElectronicsMap => |payload| {
        let readout = ElectronicsId::from_raw;
        let cells = payload.m_p_items.iter().map(|item| (readout(item.m_el_id), item.m_id));
        let towers = payload.m_t_items.iter().map(|item| (readout(item.m_el_id).in_trigger_chain(), item.m_trig_id));
        let map: Map = cells.chain(towers).map(|(readout, id)| (readout, Target::from_raw(id))).collect();
        if map.cells().is_empty() { Err(no_cells()) } else { Ok(map) }
    };
    QieTypes: Plain<HcalQieType> => |payload| payload.base.cells(|item| (item.m_id, QieType(item.m_value)));
    QieData: Plain<HcalQieCoder> => |payload| {
        payload.base.cells(|item| (item.m_id, Coder { offsets: item.m_offset.0, slopes: item.m_slope.0 }))
    };
    Pedestals, EffectivePedestals: WithUnit<HcalPedestal> => |payload| {
        payload.base.cells(|item| (item.m_id, Pedestal::new(item.m_value.0, payload.unit_is_adc)))
    };
    PedestalWidths, EffectivePedestalWidths: WithUnit<HcalPedestalWidth> => |payload| {
        let widths = |covariance| Pedestal::new(Pedestal::deviations(covariance), payload.unit_is_adc);
        payload.base.cells(|item| (item.m_id, widths(item.m_sigma.0)))
    };
    Gains: Plain<HcalGain> => |payload| payload.base.cells(|item| (item.m_id, item.m_value.0));
    ResponseCorrections, TimeCorrections: Plain<HcalCorrection> => |payload| {
        payload.base.cells(|item| (item.m_id, item.m_value))
    };
    ChannelQuality: Plain<HcalChannelStatus> => |payload| payload.base.cells(|item| (item.m_id, item.m_status));
    RecoParams: Plain<HcalRecoParam> => |payload| {
        payload.base.cells(|item| (item.m_id, RecoParam { param1: item.m_param1, param2: item.m_param2 }))
    };
    SipmParameters: Plain<HcalSipmParameter> => |payload| {
        payload.base.cells(|item| {
            let HcalSipmParameter { id, type_, fc_by_pe, dark_current, auxi1: auxiliary, auxi2: noise_correlation } = item;
            (id, SipmParameter { sipm_type: SipmType(type_ as u32), fc_by_pe, dark_current, auxiliary, noise_correlation })
        })
    };
    SipmCharacteristics: HcalSipmCharacteristics => |payload| {
        let row = |SipmItem { type_, pixels, par_lin, cross_talk, .. }| {
            (SipmType(type_ as u32), SipmCharacteristic { pixels: pixels as u32, nonlinearity: par_lin.0, crosstalk: cross_talk })
        };
        Ok(payload.m_p_items.into_iter().map(row).collect())
    };
}

impl<T> Container<T> {
    /// The cells of HB, HE, HO and HF. `convert` gives an item's id and constants.
    fn cells<V>(self, convert: impl FnMut(T) -> (u32, V)) -> Result<Cells<V>, Invalid> {
        let items = [self.hb_container, self.he_container, self.ho_container, self.hf_container]
            .into_iter()
            .flatten();
        let cells: Cells<V> = items
            .map(convert)
            .filter_map(|(id, value)| Some((<HcalId as Channel>::from_raw(id)?, value)))
            .collect();
        if cells.is_empty() { Err(no_cells()) } else { Ok(cells) }
    }
}

fn no_cells() -> Invalid {
    invalid!("it has no cell of HB, HE, HO or HF")
}
