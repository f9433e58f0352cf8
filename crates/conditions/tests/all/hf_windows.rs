//! `hcal.hf_windows`, from payloads that are spelled out here as Boost writes them, and in its other forms.

use hitforge_conditions::conddb::Binding;
use hitforge_conditions::hcal::{HfWindows, TubeWindows};
use hitforge_conditions::{Data, Invalid, Kind, Moment, Validity};
use hitforge_kernels::hcal::{HcalId, Subdetector};

use crate::{Files, assert_says};

const RECORD: &str = "hcal.hf_windows";
const TRUE: u64 = b'T' as u64;
const NULL: u64 = 0xffff;

/// A portable binary archive.
#[derive(Default)]
struct Writer {
    bytes: Vec<u8>,
    classes: Vec<String>,
    objects: u64,
}

impl Writer {
    fn integers(&mut self, values: &[u64]) -> &mut Self {
        for value in values {
            let length = 8 - value.leading_zeros() as usize / 8;
            self.bytes.push(length as u8);
            self.bytes.extend(&value.to_le_bytes()[..length]);
        }
        self
    }

    fn doubles(&mut self, values: &[f64]) -> &mut Self {
        self.integers(&values.iter().map(|value| value.to_bits()).collect::<Vec<_>>())
    }

    fn vector(&mut self, values: &[f64]) -> &mut Self {
        self.integers(&[values.len() as u64, 0]).doubles(values)
    }

    /// Begins an object. The first of its class has a preamble.
    fn class(&mut self, name: &str, preamble: &[u64]) -> &mut Self {
        if !self.classes.iter().any(|known| known == name) {
            self.classes.push(name.to_owned());
            self.integers(preamble);
        }
        self
    }

    /// Writes a pointer to the object with this number, which is new if it is the next.
    fn pointer(&mut self, base: &str, class: &str, object: u64) -> &mut Self {
        self.class(&format!("shared_ptr<{base}>"), &[0, 1]);
        let known = self.classes.iter().position(|known| known == class);
        self.integers(&[known.unwrap_or(self.classes.len()) as u64]);
        if known.is_none() && class != base {
            self.integers(&[class.len() as u64]).bytes.extend(class.bytes());
        }
        self.objects = self.objects.max(object + 1);
        self.class(class, &[1, 1]).integers(&[object])
    }

    fn functor(&mut self, class: &str) -> &mut Self {
        self.pointer("AbsHcalFunctor", &format!("Hcal{class}"), self.objects)
    }

    /// Writes a tube whose six edges are one object, which `edge` writes.
    fn tube(&mut self, edge: impl FnOnce(&mut Self), min_charge: f32) -> &mut Self {
        self.pointer("Tube", "Tube", self.objects).class("array", &[0, 0]).integers(&[6]);
        let first = self.objects;
        edge(self);
        let class = self.classes.iter().find(|name| name.starts_with("Hcal")).unwrap().clone();
        for _ in 1..6 {
            self.pointer("AbsHcalFunctor", &class, first);
        }
        self.integers(&[min_charge.to_bits().into(); 3])
    }
}

/// A payload in which `key` has a tube with `edge` and a least charge of 1 fC. Other keys have one with 2 fC, or none.
fn payload(edge: impl FnOnce(&mut Writer), kind: u64, key: u64, has_default: bool) -> Vec<u8> {
    let mut writer = Writer { bytes: vec![0x7f], ..Writer::default() };
    writer.integers(&[19]).class("ById", &[0, 1]).class("Coll", &[0, 1]).class("vector", &[0, 0]);
    writer.integers(&[1, 1]).tube(edge, 1.0);
    writer.class("Lookup", &[0, 1]).class("pairs", &[0, 0]).integers(&[1, 0]).class("pair", &[0, 0]);
    writer.integers(&[key, 0, TRUE]);
    if has_default {
        writer.tube(constant, 2.0);
    } else {
        writer.integers(&[NULL]);
    }
    writer.integers(&[kind]);
    writer.bytes
}

fn constant(writer: &mut Writer) {
    writer.functor("ConstFunctor").doubles(&[7.5]);
}

fn decode(bytes: &[u8]) -> Result<TubeWindows, Invalid> {
    TubeWindows::from_arrays(&Binding::of_kind(Kind::of::<HfWindows>()).unwrap().read(bytes)?, &[])
}

fn tube(ieta: i32, iphi: i32, depth: i32) -> HcalId {
    HcalId::new(Subdetector::Hf, ieta, iphi, depth).unwrap()
}

/// What writes a functor, and its value at each charge.
type Case = (fn(&mut Writer) -> &mut Writer, fn(f64) -> f64);

const FUNCTORS: [Case; 9] = [
    (|w| w.functor("ConstFunctor").doubles(&[7.5]), |_| 7.5),
    (
        |w| {
            w.functor("PiecewiseLinearFunctor")
                .vector(&[10., 20., 40.])
                .vector(&[1., 3., 2.])
                .integers(&[TRUE, 0])
        },
        |q| if q < 20.0 { 0.2 * q - 1.0 } else { (4.0 - q / 20.0).max(2.0) },
    ),
    (|w| w.functor("PiecewiseLinearFunctor").vector(&[10.]).vector(&[4.]).integers(&[TRUE, TRUE]), |_| 4.0),
    (|w| w.functor("PiecewiseLinearFunctor").vector(&[]).vector(&[]).integers(&[0, 0]), |_| 0.0),
    (
        |w| {
            w.functor("InterpolatedTableFunctor")
                .vector(&[1., 3., 2.])
                .doubles(&[10., 30.])
                .integers(&[0, TRUE])
        },
        |q| if q < 20.0 { (0.2 * q - 1.0).max(1.0) } else { 5.0 - 0.1 * q },
    ),
    (
        |w| {
            w.functor("CubicInterpolator")
                .vector(&[10., 20., 40.])
                .vector(&[1., 8., 64.])
                .vector(&[0.3, 1.2, 4.8])
        },
        |q| {
            let inside = q.clamp(10.0, 40.0);
            (inside.powi(3) + 3.0 * inside.powi(2) * (q - inside)) / 1000.0
        },
    ),
    (
        |w| w.functor("PolynomialFunctor").vector(&[1., 2., 0.5]).doubles(&[-20., 10., 40., -3.]),
        |q| if (10.0..=40.0).contains(&q) { 1.0 + 2.0 * (q - 20.0) + 0.5 * (q - 20.0).powi(2) } else { -3.0 },
    ),
    (|w| w.functor("PolynomialFunctor").vector(&[]).doubles(&[0., f64::MIN, f64::MAX, 1.]), |_| 0.0),
    (
        |w| w.functor("ChebyshevFunctor").vector(&[1., 2., 3., 4.]).doubles(&[10., 40., -3.]),
        |q| {
            let term = |n: f64| (n + 1.0) * (n * ((q - 25.0) / 15.0).acos()).cos();
            if (10.0..=40.0).contains(&q) { [0., 1., 2., 3.].map(term).iter().sum() } else { -3.0 }
        },
    ),
];

#[test]
fn each_functor_has_its_values_alone_and_in_a_composition() {
    for (index, (write, expected)) in FUNCTORS.into_iter().enumerate() {
        let plain = payload(|w| _ = write(w), 3, 4, false);
        let composed =
            payload(|w| _ = write(w.functor("LinearCompositionFunctor")).doubles(&[-2., 5.]), 3, 4, false);
        for (bytes, factor, offset) in [(plain, 1.0, 0.0), (composed, -2.0, 5.0)] {
            let windows = decode(&bytes).unwrap();
            let edge = &windows.edges()[windows.of_anode(tube(30, 1, 3)).unwrap()[1].edges[1] as usize];
            assert_eq!(&edge.to_string().parse(), &Ok(edge.clone()));
            for charge in (-8..120).map(|step| f64::from(step) * 0.5) {
                let found = edge.form().evaluate(edge.numbers(), charge);
                let expected = factor * expected(charge) + offset;
                assert!(
                    (found - expected).abs() < 1e-11,
                    "functor {index} at {charge} fC: {found}, not {expected}"
                );
            }
        }
    }
}

#[test]
fn each_kind_of_key_picks_its_tubes() {
    let probes =
        [tube(-33, 5, 2), tube(-33, 7, 2), tube(-33, 5, 1), tube(33, 5, 2), tube(33, 5, 1), tube(34, 5, 2)];
    let keys = [0x4920_8405, 1024 - 33, 33, 4, (1024 - 33) * 64 + 2, 33 * 64 + 2];
    let picked: [&[usize]; 6] =
        [&[0], &[0, 1, 2], &[0, 1, 2, 3, 4], &[0, 1, 2, 3, 4, 5], &[0, 1], &[0, 1, 3]];
    for ((kind, key), picked) in (0..).zip(keys).zip(picked) {
        for has_default in [false, true] {
            let windows = decode(&payload(constant, kind, key, has_default)).unwrap();
            for (index, probe) in probes.into_iter().enumerate() {
                let found = windows.of_anode(probe.second_anode()).map(|[time, _]| time.min_charge);
                let expected = if picked.contains(&index) { Some(1.0) } else { has_default.then_some(2.0) };
                assert_eq!(found, expected, "kind {kind}, {probe}");
            }
        }
    }
}

#[test]
fn a_wrong_payload_is_refused() {
    type Write = fn(&mut Writer);
    let cases: [(Write, &str); 6] = [
        (|w| _ = w.functor("SplineFunctor"), "\"HcalSplineFunctor\", which is not known"),
        (|w| _ = w.functor("ConstFunctor").doubles(&[f64::NAN]), "is no number"),
        (|w| _ = w.functor("CubicInterpolator").vector(&[1.]).vector(&[]).vector(&[]), "not as many values"),
        (|w| _ = w.functor("LinearCompositionFunctor").integers(&[NULL]), "lacks an edge"),
        (
            |w| {
                _ = w.functor("LinearCompositionFunctor").pointer(
                    "AbsHcalFunctor",
                    "HcalLinearCompositionFunctor",
                    1,
                )
            },
            "object 1, which is not there",
        ),
        (|w| (0..100_000).for_each(|_| _ = w.functor("LinearCompositionFunctor")), "more than 32 deep"),
    ];
    for (edge, cause) in cases {
        assert_says(decode(&payload(edge, 3, 4, false)).unwrap_err(), cause);
    }
    assert_says(decode(&payload(constant, 6, 4, false)).unwrap_err(), "keys are of kind 6");
}

#[test]
fn text_is_patched_shown_and_exported() {
    let first =
        "29 1 1 HF 30.0 linear:0.0:0.0:50.0:3.25:400.0:5.25 12.0 45.0 -inf 13.0 100.0 -0.2 cubic:0.0:1.0:0.5";
    let second =
        "30 1 1 HF 1.0 2.0 3.0 4.0 5.0 6.0 7.0 chebyshev:0.0:1.0:2.0:3.0 polynomial:0.0:1.0:2.0:3.0:4.0";
    let files =
        Files::new().with("base", format!("{first}\n30 1 1 HF 0 0 0 0 0 0 0 0 0\n")).with("patch", second);
    let sources = ["hcal.hf_windows=@base", "hcal.hf_windows+=@patch"];
    let opened = files.open(&sources, false).unwrap();
    opened.export(&[Kind::of::<HfWindows>()], Validity::ALWAYS, None, &files.path("folder")).unwrap();
    assert_eq!(files.show(&["@folder"], RECORD, Moment::run(1)), format!("{first}; {second}"));

    for (row, cause) in [
        ("29 1 3 HF 0 0 0 0 0 0 0 0 0", "HF at depth 1 or 2"),
        ("29 1 1 HF 0 spline:1 0 0 0 0 0 0 0", "line 1: minTime0: the form is \"spline\""),
        ("29 1 1 HF 0 0 linear:0:0:2:1:1:1 0 0 0 0 0 0", "with rising charges"),
    ] {
        assert_says(
            Files::new().with("table", row).show(&["hcal.hf_windows=@table"], RECORD, Moment::run(1)),
            cause,
        );
    }
}
