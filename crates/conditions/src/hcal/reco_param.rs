//! The settings of each cell's reconstruction, which CMSSW packs into two words.

use bytemuck::{Pod, Zeroable};
use hitforge_kernels::bits::Field;

use super::cell::read_cells;
use super::{Cells, nominal};
use crate::record::records;
use crate::{Column, Invalid, Row};

// The two words are read as one.
const PARAM1: Field = Field::new(0, 32);
const PARAM2: Field = Field::new(32, 32);
const CONTAINMENT: Field = Field::new(0, 1);
const PHASE: Field = Field::new(2, 8);
const FIRST_SAMPLE: Field = Field::new(10, 4);
const SAMPLES_TO_ADD: Field = Field::new(14, 4);
const PULSE_SHAPE: Field = Field::new(18, 9);
const TIME_SLEW: Field = Field::new(37, 1);
const PACKING: Field = Field::new(59, 4);

/// The fields in the order in which the text form spells them out, after the two words and the cell's id.
const SPELLED_OUT: [Field; 16] = [
    CONTAINMENT,
    Field::new(1, 1),
    PHASE,
    FIRST_SAMPLE,
    SAMPLES_TO_ADD,
    PULSE_SHAPE,
    Field::new(32, 1),
    Field::new(33, 4),
    TIME_SLEW,
    Field::new(38, 4),
    Field::new(42, 1),
    Field::new(43, 4),
    Field::new(47, 4),
    Field::new(51, 4),
    Field::new(55, 4),
    PACKING,
];
const PHASE_STEP_NS: f32 = 0.25;
const EARLIEST_PHASE_NS: f32 = -32.0;

records! {
    RecoParams("hcal.reco_params"): Cells<RecoParam> {
        about: "the pulse shape, the samples to add, and the corrections to make",
        columns: &[Column::of::<u32>("param1"), Column::of::<u32>("param2")],
        nominal: nominal::reco_params,
        from_text: |text| read_cells(text, Self::COLUMNS, read),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct RecoParam {
    /// The first word. Until 2011 it was just the first sample.
    pub param1: u32,
    /// The second word. Until 2011 it was just the number of samples.
    pub param2: u32,
}

impl RecoParam {
    /// Settings with a containment correction at `containment_phase_ns`, if there is one.
    pub fn new(
        pulse_shape: u32,
        first_sample: u32,
        samples_to_add: u32,
        containment_phase_ns: Option<f32>,
        time_slew: bool,
    ) -> Self {
        let containment =
            containment_phase_ns.map_or(0, |ns| CONTAINMENT.mask() | PHASE.put(phase_code(ns) as u32));
        let window = FIRST_SAMPLE.put(first_sample) | SAMPLES_TO_ADD.put(samples_to_add);
        Self::from_bits(
            containment
                | window
                | PULSE_SHAPE.put(pulse_shape)
                | TIME_SLEW.put(time_slew.into())
                | PACKING.put(1),
        )
    }

    fn from_bits(bits: u64) -> Self {
        Self { param1: PARAM1.get(bits), param2: PARAM2.get(bits) }
    }

    fn get(self, field: Field) -> u32 {
        field.get(PARAM1.put(self.param1) | PARAM2.put(self.param2))
    }

    /// Whether the words hold all settings. In the form of before 2011 they hold the two about samples only.
    pub fn is_packed(self) -> bool {
        self.param1 >= 10
    }

    /// The first sample that is added, in a frame that marks no sample of interest.
    pub fn first_sample(self) -> u32 {
        if self.is_packed() { self.get(FIRST_SAMPLE) } else { self.param1 }
    }

    pub fn samples_to_add(self) -> u32 {
        if self.is_packed() { self.get(SAMPLES_TO_ADD) } else { self.param2 }
    }

    pub fn pulse_shape(self) -> u32 {
        self.get(PULSE_SHAPE)
    }

    /// Whether the sum is corrected for the charge outside its samples.
    pub fn corrects_containment(self) -> bool {
        self.get(CONTAINMENT) == 1
    }

    /// The phase for that correction.
    pub fn phase_ns(self) -> f32 {
        EARLIEST_PHASE_NS + PHASE_STEP_NS * self.get(PHASE) as f32
    }

    pub fn corrects_time_slew(self) -> bool {
        self.get(TIME_SLEW) == 1
    }
}

fn phase_code(ns: f32) -> f32 {
    (ns - EARLIEST_PHASE_NS) / PHASE_STEP_NS
}

/// Where the fields are spelled out they count, and not the two words, as in CMSSW: they are what people edit.
fn read(row: &mut Row) -> Result<RecoParam, Invalid> {
    let words = RecoParam { param1: row.read("param1")?, param2: row.read("param2")? };
    if row.remaining() <= SPELLED_OUT.len() {
        return Ok(words);
    }
    row.word("the cell's id")?;
    let mut bits = 0;
    for (column, field) in SPELLED_OUT.into_iter().enumerate() {
        let name = if column < 6 { format!("a{column}") } else { format!("b{}", column - 6) };
        let value: f32 = row.read(&name)?;
        let code = if field.mask() == PHASE.mask() { phase_code(value) } else { value };
        if !(0.0..=field.max() as f32).contains(&code) {
            return Err(row.invalid(format!("{name} is {value}, which is out of its range")));
        }
        bits |= field.put(code as u32);
    }
    Ok(if PACKING.is_set(bits) { RecoParam::from_bits(bits) } else { words })
}
