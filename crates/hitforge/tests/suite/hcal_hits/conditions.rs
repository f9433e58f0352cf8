//! Constants that are missing, wrong, or given in another form.

use hitforge::Device;
use hitforge_conditions::hcal::*;
use hitforge_conditions::{Kind, Moment, Validity};
use hitforge_detectors::config::Changes;
use hitforge_detectors::hcal::{Calibration, Reconstructor};
use hitforge_kernels::hcal::fault::HcalKind;
use hitforge_kernels::hcal::qie::Coder;
use hitforge_runtime::FaultLog;

use super::*;
use crate::support::mahi::{Rows, preset, reconstruct};

crate::tests! {
    device: [
        a_missing_constant_costs_one_hit_and_is_named,
        constants_of_another_chip_are_not_used,
        pedestals_in_adc_counts_are_converted,
        widths_in_adc_counts_scale_with_the_bin_of_the_pedestal,
        a_gain_of_zero_is_a_dead_cell,
        constants_may_be_shared,
    ],
    host: [wrong_constants_are_refused, wrong_settings_are_refused, records_of_the_upgrade_are_needed_only_by_its_chips, reco_params_that_are_mostly_odd_are_refused, nominal_constants_of_ho_go_by_run],
}

fn a_missing_constant_costs_one_hit_and_is_named(device: &Device) {
    fn without<R: Record<Data = Cells<V>>, V: Copy>(
        lacking: HcalId,
        kind: HcalKind,
    ) -> (Stand, HcalId, HcalKind) {
        (Stand::new().with::<R, V>(|cell, row| (cell != lacking).then_some(row)), lacking, kind)
    }
    let change_sipm = |change: fn(SipmParameter) -> SipmParameter, kind| {
        let stand = Stand::new()
            .with::<SipmParameters, _>(|cell, row| Some(if cell == sipm(3) { change(row) } else { row }));
        (stand, sipm(3), kind)
    };
    let change_settings = |settings: RecoParam| {
        let stand = Stand::new()
            .with::<RecoParams, _>(|cell, row| Some(if cell == outer() { settings } else { row }));
        (stand, outer(), HcalKind::NoRecoParam)
    };
    let cases = [
        change_settings(RecoParam { param1: 4, param2: 4 }),
        change_settings(RecoParam::new(77, 4, 4, Some(13.0), true)),
        without::<QieData, _>(sipm(0), HcalKind::NoQieData),
        without::<Pedestals, _>(outer(), HcalKind::NoPedestal),
        without::<PedestalWidths, _>(hpd(), HcalKind::NoPedestalWidth),
        without::<EffectivePedestals, _>(sipm(1), HcalKind::NoEffectivePedestal),
        without::<EffectivePedestalWidths, _>(sipm(1), HcalKind::NoEffectivePedestalWidth),
        without::<Gains, _>(old_tube(), HcalKind::NoGain),
        without::<ResponseCorrections, _>(hpd(), HcalKind::NoResponseCorrection),
        without::<TimeCorrections, _>(outer(), HcalKind::NoTimeCorrection),
        without::<ChannelQuality, _>(sipm(2), HcalKind::NoChannelQuality),
        without::<SipmParameters, _>(sipm(2), HcalKind::NoSipmParameter),
        without::<RecoParams, _>(hpd(), HcalKind::NoRecoParam),
        without::<QieTypes, _>(outer(), HcalKind::NoQieType),
        change_sipm(|row| SipmParameter { sipm_type: SipmType(99), ..row }, HcalKind::NoSipmCharacteristic),
        change_sipm(|row| SipmParameter { fc_by_pe: 0.0, ..row }, HcalKind::UnusableConstants),
    ];
    let whole = Stand::new();
    let events = [whole.everything(5.0)];
    let all = cells_with_hits(&whole.run(device, &events), 0);
    for (stand, lacking, kind) in cases {
        let hits = stand.run(device, &events);
        let others: Vec<_> = all.iter().copied().filter(|&cell| cell != lacking).collect();
        assert_eq!((cells_with_hits(&hits, 0), others.len() + 1), (others, all.len()), "{kind:?}");
        let faults: Vec<_> = hits.findings.faults.iter().map(|fault| (fault.kind, fault.det_id)).collect();
        assert_eq!(
            (faults, hits.findings.count(HcalKind::Uncalibrated)),
            (vec![(kind.into(), lacking.raw())], 1)
        );
    }
}

fn constants_of_another_chip_are_not_used(device: &Device) {
    let stand = Stand::new().with::<QieTypes, _>(|_, _| Some(QieType::QIE8));
    let hits = stand.run(device, &[stand.everything(5.0)]);
    assert_eq!(cells_with_hits(&hits, 0), [hpd(), outer(), old_tube()]);
    assert_eq!(hits.findings.of(HcalKind::WrongQieType).count(), 10);
}

fn pedestals_in_adc_counts_are_converted(device: &Device) {
    // In the lowest range of a QIE8, count n stands for the bin centre n - 0.5.
    let Coder { offsets, slopes } = Stand::new().constant::<QieData, _>(hpd());
    let fit = |mean: f32, width: f32, in_adc| {
        let stand = Stand::new()
            .with::<Pedestals, _>(|_, _| Some(Pedestal::new([mean; 4], in_adc)))
            .with::<PedestalWidths, _>(|_, _| Some(Pedestal::new([width; 4], in_adc)));
        stand.fit(device, [stand.hit(hpd(), 3.0)]).remove(0)
    };
    let (counts, charges) =
        (fit(3.25, 0.7, true), fit((2.75 - offsets[0]) / slopes[0], 0.7 / slopes[0], false));
    for name in ["energy", "eraw", "chi2"] {
        assert_near(counts.get(name, 0), charges.get(name, 0), 1e-4);
    }
}

fn widths_in_adc_counts_scale_with_the_bin_of_the_pedestal(device: &Device) {
    // A QIE11's first 16 bins are one unit wide and the next 20 two, so the centres of counts 15 and 16 are 1.5 apart.
    let Coder { offsets, slopes } = Stand::new().constant::<QieData, _>(sipm(0));
    for (counts, units, step) in [(14.5, 14.5, 1.0), (15.5, 15.75, 1.5), (16.5, 17.5, 2.0)] {
        let chi2 = |mean: Pedestal, width: Pedestal| {
            let stand = Stand::new()
                .with::<EffectivePedestals, _>(|_, _| Some(mean))
                .with::<EffectivePedestalWidths, _>(|_, _| Some(width));
            stand.fit(device, [stand.hit(sipm(0), 3.0)])[0].get::<f32>("chi2", 0)
        };
        let mean_fc = Pedestal::new([(units - offsets[0]) / slopes[0]; 4], false);
        let expected = chi2(mean_fc, Pedestal::new([1.2 * step / slopes[0]; 4], false));
        for mean in [Pedestal::new([counts; 4], true), mean_fc] {
            assert_near(chi2(mean, Pedestal::new([1.2; 4], true)), expected, 1e-4 * expected);
        }
    }
}

fn a_gain_of_zero_is_a_dead_cell(device: &Device) {
    let dead = [sipm(0), hpd(), outer(), old_tube()];
    let stands = [
        Stand::new()
            .with::<Gains, _>(|cell, gains| Some(if dead.contains(&cell) { [0.0; 4] } else { gains })),
        Stand::new().with::<ResponseCorrections, _>(|cell, _| Some(f32::from(!dead.contains(&cell)))),
    ];
    for stand in stands {
        let hits = stand.run(device, &[dead.map(|cell| stand.hit(cell, 20.0)).into()]);
        assert_eq!((cells_with_hits(&hits, 0).len(), &hits.findings.faults[..]), (dead.len(), &[][..]));
        for name in ["RecHitHBHE", "RecHitHO", "RecHitHF"] {
            let energies = Table(hits.table.clone()).collection(name, 0).column::<f32>("energy");
            assert!(energies.iter().all(|&energy| energy == 0.0), "{energies:?}");
        }
    }
}

fn reco_params_that_are_mostly_odd_are_refused() {
    for (odd, cause) in [
        (RecoParam { param1: 4, param2: 4 }, "the form of before 2011"),
        (RecoParam::new(77, 4, 4, Some(13.0), true), "7 of 7 cells"),
    ] {
        let snapshot = Stand::new().with::<RecoParams, _>(|_, _| Some(odd)).records.snapshot(true).unwrap();
        let error = Reconstructor::from_conditions(&preset("run3"), &snapshot).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

fn records_of_the_upgrade_are_needed_only_by_its_chips() {
    const UPGRADE: u32 = 300_000;
    let later = [
        "qie_types",
        "sipm_parameters",
        "sipm_characteristics",
        "effective_pedestals",
        "effective_pedestal_widths",
        "hf_windows",
    ];
    // The conditions of some cells. Those of the `late` records that are not `lacking` begin with the upgrade.
    let reconstructor = |cells: &[HcalId], late: &[&str], lacking: &[&str], run: u32| {
        let links = cabling().into_iter().filter(|link| cells.contains(&link.1));
        let mut map = RecordSet::new("map");
        map.insert::<ElectronicsMap>(
            links.map(|(readout, cell, _)| (readout, Target::Cell(cell))).collect::<Map>(),
        );
        let nominal = map.snapshot(true).unwrap();
        let mut records = RecordSet::new("tag");
        for kind in Kind::all().filter(|kind| kind.name != "hcal.pedestal_covariances") {
            if let Some(name) = kind.name.strip_prefix("hcal.").filter(|name| !lacking.contains(name)) {
                let validity = Validity::runs(if late.contains(&name) { UPGRADE } else { 1 }..=u32::MAX);
                records.insert_arrays(kind, validity, &nominal.arrays(kind).unwrap()).unwrap();
            }
        }
        let snapshot = Sources::open([records.into()], false).unwrap().at(Moment::run(run));
        let made = Reconstructor::from_conditions(&preset("run2"), &snapshot);
        made.map(|_| snapshot.validity()).map_err(|error| error.to_string())
    };
    let old = [hpd(), outer(), old_tube()];
    assert!(reconstructor(&old, &[], &later, 280_000).is_ok());
    let validity = reconstructor(&old, &later, &[], 280_000).unwrap();
    assert!(
        validity.contains(Moment::run(280_000)) && !validity.contains(Moment::run(UPGRADE)),
        "{validity}"
    );

    let new = [hpd(), sipm(0), anode(0, 0), anode(0, 1)];
    assert!(reconstructor(&new, &later, &["hf_windows"], UPGRADE).is_ok());
    for name in later {
        let error = reconstructor(&new, &[name], &[], 280_000).unwrap_err();
        assert!(error.contains(&format!("hcal.{name} from tag has no interval")), "{error}");
        if name != "hf_windows" {
            let error = reconstructor(&new, &[], &[name], UPGRADE).unwrap_err();
            assert_eq!(error, format!("missing conditions: hcal.{name}"));
        }
    }
}

fn nominal_constants_of_ho_go_by_run() {
    let sources = Sources::open([Stand::new().records.into()], true).unwrap();
    for (run, pedestal, shape) in
        [(1, 12.06, 201), (180_250, 3.285, 105), (RUN, 12.06, 201), (200_000, 3.285, 105)]
    {
        let snapshot = sources.at(Moment::run(run));
        assert_eq!(snapshot.get::<Pedestals>().unwrap().get(outer()).unwrap().values, [pedestal; 4]);
        assert_eq!(snapshot.get::<RecoParams>().unwrap().get(outer()).unwrap().pulse_shape(), shape);
        assert_eq!(snapshot.validity().contains(Moment::run(190_000)), shape == 105);
    }
}

fn constants_may_be_shared(device: &Device) {
    let (rows, config) = (Rows::fixture(), preset("run3"));
    let (first, count) = (rows.calibrations[0], rows.calibrations.len());
    let shared = reconstruct(device, &config, &rows.digis, &[first]).hits;
    assert_eq!(shared, reconstruct(device, &config, &rows.digis, &vec![first; count]).hits);
    assert!(shared[0].is_some());
    let twice = reconstruct(device, &config, &rows.repeated(2), &rows.calibrations).hits;
    assert_eq!(twice, reconstruct(device, &config, &rows.digis, &rows.calibrations).hits.repeat(2));

    let (queue, too_few) =
        (device.queue().unwrap(), Reconstructor::new(&config, &vec![first; count - 1]).unwrap());
    let digis = rows.digis.upload(&queue).unwrap();
    let error = FaultLog::record(&queue, |log| too_few.hbhe(&queue, &digis, log).map(drop)).unwrap_err();
    assert!(
        error.to_string().contains(&format!("{count} HCAL digis and constants for {}", count - 1)),
        "{error}"
    );
}

fn wrong_constants_are_refused() {
    let good = Rows::fixture().calibrations[0];
    let cases = [
        (Calibration { gains: [0.1, 0.1, -0.1, 0.1], ..good }, "gain is negative"),
        (Calibration { pedestals: [f32::NAN; 4], ..good }, "not finite"),
        (Calibration { effective_widths: [-1.0; 4], ..good }, "is negative"),
        (Calibration { noise_correlation: 0.9, ..good }, "noise correlation"),
        (Calibration { samples_to_add: 0, ..good }, "no sample"),
        (Calibration { pulse_shape: 999, ..good }, "no pulse shape 999"),
        (Calibration { containment_phase_ns: Some(-80.0), ..good }, "miss the samples"),
    ];
    for (wrong, cause) in cases {
        let error = Reconstructor::new(&preset("run3"), &[good, wrong]).err().expect(cause).to_string();
        assert!(error.contains("channel 1") && error.contains(cause), "{error}");
    }
}

fn wrong_settings_are_refused() {
    let cases = [
        ("bad_status_bits", "[32]"),
        ("hbhe.damaged_photodiodes", "[7]"),
        ("mahi.bunch_spacing_ns", "75"),
        ("mahi.max_passes", "0"),
        ("mahi.chi2_step", "nan"),
        ("mahi.mean_time_ns", "0.3"),
        ("mahi.sipm_time_sigma_ns", "9.0"),
        ("hf.time_window_ns", "[5.0, 1.0]"),
        ("hf.noise.pet_max_ratio", "80.0"),
    ];
    for (key, value) in cases {
        let mut changes = Changes::default();
        let applied =
            changes.set(&format!("hcal.{key}={value}")).and_then(|()| changes.apply(hitforge::Preset::Run3));
        assert!(applied.unwrap_err().to_string().contains(&format!("hcal.{key}")), "{key}");
    }
}
