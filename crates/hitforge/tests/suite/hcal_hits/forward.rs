//! HF's anodes: damaged frames, the windows, and what the trigger does differently.

use hitforge::Preset;
use hitforge_conditions::Validity;
use hitforge_conditions::hcal::{ChannelQuality, Edge, HfWindows, Tube, TubeWindows};
use hitforge_kernels::hcal::fault::HcalKind;
use hitforge_kernels::hcal::hit::{flags, quality};

use super::*;

crate::tests! {
    device: [
        cmssw_19100_hf_bad_anode,
        the_keys_of_the_windows_replace_their_part_of_the_record,
        a_tube_without_windows_is_named,
        the_test_anodes_of_2016_have_no_part_in_a_hit,
        a_tube_that_lost_an_anode_is_marked,
        an_asymmetry_on_a_rounded_edge_is_inside,
        the_trigger_has_its_own_rules,
    ]
}

/// The frames of a tube's anodes, each with its charge in fC and its time in ns.
fn anodes(stand: &Stand, tube: i32, signals: [(f32, f32); 2]) -> Vec<Frame> {
    let frame = |(side, (charge, ns)): (i32, (f32, f32))| {
        let mut frame = stand.frame(anode(tube, side), 3, 1, |k| if k == 1 { charge } else { 0.0 });
        frame.samples[1].tdc = (2.0 * ns) as u8;
        frame
    };
    (0..).zip(signals).map(frame).collect()
}

fn tubes(hits: &Hits, event: usize) -> Table {
    Table(hits.table.clone()).collection("RecHitHF", event)
}

/// A stand whose first tube has times from 5 ns to 10 ns + 1 ns per 100 fC, and an asymmetry within 0.1, from 50 fC on.
fn with_windows() -> Stand {
    let time = [Edge::constant(5.0), "linear:0.01:0.01:0:10".parse().unwrap()];
    let tube = Tube { min_charges: [50.0; 3], edges: [time.clone(), time, [-0.1, 0.1].map(Edge::constant)] };
    let mut stand = Stand::new();
    stand.records.insert::<HfWindows>(TubeWindows::new(|id| (id == anode(0, 0)).then_some(&tube)));
    stand
}

fn cmssw_19100_hf_bad_anode(device: &Device) {
    let stand = Stand::new();
    let without_ok = |samples: &[(usize, usize)]| {
        let mut frames = anodes(&stand, 0, [(100.0, 8.0); 2]);
        samples.iter().for_each(|&(side, sample)| frames[side].samples[sample].marks |= Sample::INVALID);
        frames
    };
    let hits = stand.run(device, &[&[][..], &[(0, 0)], &[(0, 1)], &[(0, 1), (1, 1)]].map(without_ok));
    for (event, statuses) in [(1, [0, 0]), (2, [3, 0])] {
        let tube = tubes(&hits, event);
        assert_eq!(tube.get::<f32>("energy", 0), tubes(&hits, 0).get::<f32>("energy", 0));
        assert_eq!((tube.get("anodeStatus", 0), tube.get("quality", 0)), (statuses, quality::CAPID_ERROR));
    }
    assert_eq!(tubes(&hits, 3).len(), 0);
    let events = |kind| hits.findings.of(kind).map(|fault| fault.event).collect::<Vec<_>>();
    assert_eq!([HcalKind::AnodeFrameError, HcalKind::AnodeLost].map(events), [vec![1], vec![2, 3, 3]]);
}

fn the_keys_of_the_windows_replace_their_part_of_the_record(device: &Device) {
    let signals = [
        [(100., 5.), (100., 4.5)],
        [(100., 12.), (300., 12.)],
        [(20., 1.), (20., 1.)],
        [(60., 8.), (90., 8.)],
    ];
    let judge = |stand: Stand| {
        let hits = stand.run(device, &signals.map(|signals| anodes(&stand, 0, signals)));
        [0, 1, 2, 3].map(|event| {
            let tube = tubes(&hits, event);
            let is_asymmetric = |flags: u32| flags & flags::ASYMMETRY != 0;
            (tube.len() == 1)
                .then(|| (tube.get::<[u8; 2]>("anodeStatus", 0), is_asymmetric(tube.get("flags", 0))))
        })
    };
    let (good, uneven) = (Some(([0, 0], false)), Some(([0, 0], true)));
    let (first_fails, second_fails) = (Some(([5, 0], false)), Some(([0, 5], false)));
    assert_eq!(judge(Stand::new()), [good; 4]);
    assert_eq!(
        judge(Stand::new().set("hcal.hf.time_window_ns=[5.0, 10.0]")),
        [second_fails, None, None, good]
    );
    assert_eq!(judge(with_windows()), [second_fails, first_fails, good, uneven]);
    for (key, expected) in [
        ("time_window_ns=[4.0, 13.0]", [good, uneven, good, uneven]),
        ("min_timing_charge_fc=10.0", [second_fails, first_fails, None, uneven]),
        ("asymmetry_window=[-0.3, 0.3]", [second_fails, first_fails, good, good]),
        ("min_asymmetry_charge_fc=200.0", [second_fails, first_fails, good, good]),
        ("asymmetry_of_failed_anodes=true", [second_fails, Some(([5, 0], true)), good, uneven]),
    ] {
        assert_eq!(judge(with_windows().set(&format!("hcal.hf.{key}"))), expected, "{key}");
    }
}

fn a_tube_without_windows_is_named(device: &Device) {
    let stand = with_windows();
    let frames = [0, 1].map(|tube| anodes(&stand, tube, [(100.0, 8.0); 2])).concat();
    let hits = stand.run(device, &[[frames, vec![stand.hit(old_tube(), 5.0)]].concat()]);
    assert_eq!(cells_with_hits(&hits, 0), [anode(0, 0), old_tube()]);
    assert_eq!(hits.findings.of(HcalKind::NoHfWindows).count(), 2);
}

fn the_trigger_has_its_own_rules(device: &Device) {
    for preset in Preset::ALL {
        let mut stand =
            Stand::new().with::<ChannelQuality, _>(|cell, _| Some(u32::from(cell == anode(0, 0))));
        stand.settings.changes.preset = Some(preset);
        let mut frames = [0, 1].map(|tube| anodes(&stand, tube, [(100.0, 8.0); 2])).concat();
        frames[3].flags = frame::flags::MARK_AND_PASS;
        frames.push(stand.hit(outer(), 1e4));
        let hits = stand.run(device, &[frames]);
        let (statuses, saturation) = match preset.name().ends_with("-hlt") {
            true => ([[0, 0], [0, 2]], 0),
            false => ([[4, 0], [0, 0]], flags::ADC_SATURATION),
        };
        assert_eq!(tubes(&hits, 0).column::<[u8; 2]>("anodeStatus"), statuses, "{preset}");
        let outer = Table(hits.table).collection("RecHitHO", 0);
        assert_eq!(
            (outer.get("flags", 0), outer.get("quality", 0)),
            (saturation, quality::SATURATED),
            "{preset}"
        );
    }
}

fn the_test_anodes_of_2016_have_no_part_in_a_hit(device: &Device) {
    let mut stand = Stand::new().with::<QieTypes, _>(|cell, chip| {
        Some(if [anode(0, 0), anode(1, 0)].contains(&cell) { QieType::QIE8 } else { chip })
    });
    // That year had no windows, and with most tubes on QIE8 none are asked for.
    stand.records.insert_during::<HfWindows>(Validity::runs(RUN + 1..=u32::MAX), TubeWindows::new(|_| None));
    let first = Frame { cell: anode(0, 0), ..stand.hit(old_tube(), 20.0) };
    let second = stand.hit(anode(0, 1), 5.0);
    let hits = stand.run(device, &[vec![first.clone()], vec![first, second.clone()], vec![second]]);
    assert_eq!(tubes(&hits, 0).column::<[u8; 2]>("anodeStatus"), [[0, 1]]);
    assert_eq!(tubes(&hits, 1).0, tubes(&hits, 0).0);
    assert_eq!(
        (tubes(&hits, 2).len(), hits.findings.count(HcalKind::TestAnode), hits.findings.faults.len()),
        (0, 2, 0)
    );
}

fn a_tube_that_lost_an_anode_is_marked(device: &Device) {
    let stand = Stand::new();
    let mut frames = anodes(&stand, 0, [(100.0, 8.0); 2]);
    frames[1].samples[1].marks = 0;
    frames[1].flags = frame::flags::LINK_ERROR;
    let tube = tubes(&stand.run(device, &[frames]), 0);
    assert_eq!(tube.get::<[u8; 2]>("anodeStatus", 0), [0, 2]);
    assert_eq!(tube.get::<u32>("quality", 0), quality::UNUSUAL_WINDOW | quality::LINK_ERROR);
}

fn an_asymmetry_on_a_rounded_edge_is_inside(device: &Device) {
    let mut stand = Stand::new();
    let events = [anodes(&stand, 0, [(20.0, 8.0), (80.0, 8.0)])];
    let [first, second]: [f32; 2] = tubes(&stand.run(device, &events), 0).get("anodeCharge", 0);
    let asymmetry = f64::from((second - first) / (second + first));
    for (below, expected) in [(1e-12, 0), (1e-6, flags::ASYMMETRY)] {
        let time = [0.0, 25.0].map(Edge::constant);
        let ends = [Edge::constant(-1.0), (asymmetry - below).to_string().parse().unwrap()];
        let tube = Tube { min_charges: [0.0; 3], edges: [time.clone(), time, ends] };
        stand.records.insert::<HfWindows>(TubeWindows::new(|_| Some(&tube)));
        assert_eq!(tubes(&stand.run(device, &events), 0).get::<u32>("flags", 0) & flags::ASYMMETRY, expected);
    }
}
