//! Inputs that broke CMSSW's reconstruction of HCAL.

use hitforge::{Device, Preset, Summary};
use hitforge_conditions::hcal::{ChannelQuality, EffectivePedestals, Gains, Pedestal};
use hitforge_kernels::hcal::fault::HcalKind;
use hitforge_kernels::hcal::hit::{NO_VALUE, flags, quality};

use super::*;

crate::tests! {
    device: [
        cmssw_39738_45595_frame_without_sample_of_interest,
        cmssw_44541_sample_of_interest_shifted_everywhere,
        cmssw_22394_in_time_amplitude_of_zero,
        cmssw_35376_channels_marked_bad,
        cmssw_44910_plain_and_effective_pedestals,
        cmssw_27950_the_last_sample_counts,
        cmssw_44923_junk_in_the_buffers,
        cmssw_44955_stuck_adc,
        a_time_at_the_end_of_its_range_is_marked,
    ]
}

fn cmssw_39738_45595_frame_without_sample_of_interest(device: &Device) {
    let stand = Stand::new();
    let mut frames: Vec<_> = (0..3).map(|n| stand.hit(sipm(n), 10.0)).collect();
    frames[1].samples[3].marks = 0;
    let hits = stand.run(device, &[frames]);
    assert_eq!(cells_with_hits(&hits, 0), [sipm(0), sipm(2)]);
    let faults: Vec<_> = hits.findings.faults.iter().map(|fault| (fault.kind, fault.det_id)).collect();
    assert_eq!(faults, [(HcalKind::NoSampleOfInterest.into(), sipm(1).raw())]);
}

fn cmssw_44541_sample_of_interest_shifted_everywhere(device: &Device) {
    let stand = Stand::new();
    for soi in 0..8 {
        let hits =
            stand.run(device, &[(0..4).map(|n| stand.pulses(sipm(n), 8, soi, &[(0, 10.0, 0.0)])).collect()]);
        let mut summary = Summary::default();
        summary.add(&hits);
        let is_first =
            summary.to_string().starts_with("ATTENTION: hcal ShiftedSampleOfInterest in 4 of 4 channels");
        assert_eq!(is_first, soi != 3, "{summary}");
        let qualities = Table(hits.table).collection("RecHitHBHE", 0).column::<u32>("quality");
        // No time before the window's first sample is tried.
        let at_limit = if soi == 0 { quality::TIME_AT_LIMIT } else { 0 };
        assert_eq!(qualities, [if soi == 3 { 0 } else { quality::UNUSUAL_WINDOW | at_limit }; 4]);
    }
}

fn cmssw_22394_in_time_amplitude_of_zero(device: &Device) {
    for method in ["derivative", "cross-correlation", "none"] {
        let stand =
            Stand::new().set(&format!("hcal.mahi.time={method}")).set("hcal.mahi.min_energy_for_time_gev=0");
        // The tail of an earlier pulse that is itself early: it has less in the sample of interest than it should.
        let hit = &stand.fit(device, [stand.pulses(sipm(0), 8, 3, &[(-1, 30.0, -4.0)])])[0];
        assert_eq!((hit.get::<u32>("flags", 0), hit.get::<u32>("quality", 0)), (flags::PULSE_FIT, 0));
        assert_eq!((hit.get::<f32>("energy", 0), hit.get::<f32>("time", 0)), (0.0, NO_VALUE));
    }
}

fn cmssw_35376_channels_marked_bad(device: &Device) {
    let (off, masked, dead, hot) = (1 << 0, 1 << 1, 1 << 5, 1 << 6);
    let marks = [(sipm(0), off), (sipm(1), hot), (hpd(), masked), (outer(), dead), (old_tube(), dead)];
    let marks = [&marks[..], &[(anode(0, 0), off), (anode(0, 1), off), (anode(1, 0), masked)]].concat();
    let status = |cell| marks.iter().find(|mark| mark.0 == cell).map_or(0, |mark| mark.1);
    // A channel that is marked bad needs no constants.
    let stand = Stand::new()
        .with::<ChannelQuality, _>(|cell, _| Some(status(cell)))
        .with::<Gains, _>(|cell, gains| (cell != sipm(0)).then_some(gains));
    let hits = stand.run(device, &[stand.everything(20.0)]);
    assert_eq!(cells_with_hits(&hits, 0), [sipm(1), sipm(2), sipm(3), anode(1, 0), anode(2, 0)]);
    assert_eq!((hits.findings.count(HcalKind::BadChannel), hits.findings.faults.len()), (7, 0));

    let tubes = Table(hits.table).collection("RecHitHF", 0);
    assert_eq!(tubes.column::<[u8; 2]>("anodeStatus"), [[4, 0], [0, 0]]);
    assert_eq!(tubes.get::<f32>("energy", 0), tubes.get::<f32>("energy", 1));
}

fn cmssw_44910_plain_and_effective_pedestals(device: &Device) {
    const DARK_FC: f32 = 500.0;
    let with_dark_current = |stand: Stand| {
        stand.with::<EffectivePedestals, _>(|_, row| {
            Some(Pedestal::new(row.values.map(|fc| fc + DARK_FC), false))
        })
    };
    let plain = Stand::new();
    let frames = [plain.hit(sipm(0), 100.0), plain.hit(hpd(), 100.0)];
    let sums = |stand: &Stand| -> Vec<f32> {
        stand.fit(device, frames.clone()).iter().map(|hit| hit.get("eraw", 0)).collect()
    };
    let (before, after) = (sums(&plain), sums(&with_dark_current(Stand::new())));
    // The effective pedestal comes off two samples, and has no part in the correction for saturation.
    let (gain, containment) = (plain.constant::<Gains, _>(sipm(0))[0], 1.1398);
    assert_near(before[0] - after[0], 2.0 * DARK_FC * gain * containment, 1e-3);
    assert_eq!(before[1], after[1], "QIE8 has only plain pedestals");

    let without = || Stand::new().set("hcal.hbhe.effective_pedestals=false");
    assert_eq!(sums(&without()), sums(&with_dark_current(without())));
}

fn cmssw_27950_the_last_sample_counts(device: &Device) {
    let stand = Stand::new();
    for (cell, length, soi) in [(sipm(0), 8, 3), (sipm(0), 10, 5), (hpd(), 8, 3), (hpd(), 10, 5)] {
        let whole = stand.pulses(cell, length, soi, &[(0, 60.0, 0.0), (3, 60.0, 0.0)]);
        let mut cut = whole.clone();
        cut.samples[length - 1].adc = 0;
        let hits = stand.fit(device, [whole, cut]);
        assert!(hits[0].get::<f32>("chi2", 0) < 3.0 && hits[1].get::<f32>("chi2", 0) > 10.0, "{hits:?}");
    }
}

fn cmssw_44923_junk_in_the_buffers(device: &Device) {
    let stand = Stand::new().with::<ChannelQuality, _>(|cell, _| Some(u32::from(cell == sipm(1))));
    let mut frames = stand.everything(8.0);
    frames[2] = stand.frame(sipm(2), 8, 3, |_| -10.0);
    let events = [frames, vec![], vec![stand.hit(anode(1, 1), 3.0)]];
    let (queue, expected) = (device.queue().unwrap(), stand.run(&Device::cpu(), &events));
    for junk in [0xff, 0x7f, 0x01] {
        let sizes = (2..17).flat_map(|power| [1 << power; 24]);
        drop(sizes.map(|bytes| queue.filled::<u8>(bytes, junk).unwrap()).collect::<Vec<_>>());
        let hits = stand.reconstruction().run(&queue, &mut stand.batch(&events)).unwrap().remove(0);
        assert_eq!((&hits.table, &hits.findings), (&expected.table, &expected.findings));
    }
}

fn cmssw_44955_stuck_adc(device: &Device) {
    // Sample 3 has capacitor 3, which is right for a crossing of 2 modulo 4.
    let mut stand = Stand { bunch_crossing: 1002, ..Stand::new() };
    let sound = Frame { encoding: Encoding::Qie11Hb, ..stand.hit(sipm(0), 10.0) };
    type Damage = fn(usize, &mut Sample);
    let cases: [(Damage, u32, u32); 10] = [
        (|_, _| {}, 0, 0),
        (|_, sample| sample.adc = 29, 0, 0),
        (|_, sample| sample.adc = 30, flags::STUCK_ADC, quality::STUCK_ADC),
        (|k, sample| sample.adc = [5, 6, 7, 30][k % 4], 0, 0),
        (|k, sample| sample.adc = [5, 6, 7, 31][k % 4], flags::REPEATED_ADC_BLOCK, quality::STUCK_ADC),
        (|k, sample| sample.capid = (k as u8 + 1) % 4, flags::BAD_CAPID, quality::CAPID_ERROR),
        (|k, sample| sample.capid = k.min(6) as u8 % 4, flags::NON_ROTATING_CAPID, quality::CAPID_ERROR),
        (|_, sample| sample.capid = 2, flags::BAD_CAPID, quality::CAPID_ERROR),
        (|k, sample| sample.marks |= Sample::marks(false, k == 5, false), 0, quality::LINK_ERROR),
        (
            |_, sample| *sample = Sample { adc: 180, capid: 3, ..*sample },
            flags::STUCK_ADC | flags::NON_ROTATING_CAPID,
            quality::STUCK_ADC | quality::CAPID_ERROR,
        ),
    ];
    let frames = cases.map(|(damage, ..)| {
        let mut frame = sound.clone();
        frame.samples.iter_mut().enumerate().for_each(|(k, sample)| damage(k, sample));
        frame
    });
    let marks = |stand: &Stand| -> Vec<(u32, u32)> {
        let of_frames = quality::STUCK_ADC | quality::CAPID_ERROR | quality::LINK_ERROR;
        let of = |hit: &Table| {
            (hit.get::<u32>("flags", 0) & !flags::PULSE_FIT, hit.get::<u32>("quality", 0) & of_frames)
        };
        stand.fit(device, frames.clone()).iter().map(of).collect()
    };
    assert_eq!(marks(&stand), cases.map(|(_, flags, quality)| (flags, quality)));

    // Simulation and Run 2 have no such flags, and no known phase.
    let mut unflagged = cases.map(|(.., quality)| (0, quality));
    unflagged[5] = (0, 0);
    for (run, preset) in [(1, Preset::Run3), (320_000, Preset::Run2)] {
        stand.run = run;
        stand.settings.changes.preset = Some(preset);
        assert_eq!(marks(&stand), unflagged, "{preset}");
    }
}

fn a_time_at_the_end_of_its_range_is_marked(device: &Device) {
    let stand = Stand::new().set("hcal.mahi.min_energy_for_time_gev=0");
    let after = |early_gev| stand.pulses(sipm(0), 8, 3, &[(-3, early_gev, -8.0), (0, 10.0, 0.0)]);
    let hits = stand.fit(device, [after(0.01), after(500.0)]);
    let of =
        |hit: &Table| (hit.get::<f32>("time", 0), hit.get::<u32>("quality", 0) & quality::TIME_AT_LIMIT != 0);
    assert_eq!(hits.iter().map(of).collect::<Vec<_>>(), [(0.0, false), (-75.0, true)]);
}
