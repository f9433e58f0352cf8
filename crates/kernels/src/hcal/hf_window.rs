//! The windows that an anode's time and a tube's asymmetry must lie in. Their edges are functions of the charge.
//!
//! The functions are those of CMSSW's `Hcal…Functor` classes (`CondFormats/HcalObjects/src` of cms-sw/cmssw: piecewise
//! linear 323aa213b22b, cubic 436f4f4acc8c, polynomial 9b418a725689, Chebyshev bc6f842d2706). They are evaluated in
//! double precision, as there, so that a time which lies on an edge is inside on both.

use bytemuck::{Pod, Zeroable};

use crate::kernel::{In, argument};

/// The kind of function that an edge is, and so what its numbers mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Form {
    Constant,
    /// The slopes before the first point and after the last, and then the charge and the value of each point.
    Linear,
    /// The charge, the value and the slope of each point. Beyond the ends it is straight.
    Cubic,
    /// The lowest and the highest charge, the value outside them, a shift, and then the coefficients of the powers of
    /// charge + shift, the constant first.
    Polynomial,
    /// The lowest and the highest charge, the value outside them, and then the coefficients of the Chebyshev series.
    Chebyshev,
}

impl Form {
    /// The value at `charge` of the function with these numbers.
    #[inline(always)]
    pub fn evaluate(self, numbers: &[f64], charge: f64) -> f64 {
        match (self, numbers) {
            (Self::Constant, &[value]) => value,
            (Self::Linear, &[before, after, ref points @ ..]) => match locate(points.as_chunks().0, charge) {
                Place::Before([x, y]) => y + before * (charge - x),
                Place::After([x, y]) => y + after * (charge - x),
                Place::Between([x0, y0], [x1, y1]) => y0 + (y1 - y0) * ((charge - x0) / (x1 - x0)),
            },
            (Self::Cubic, points) => match locate(points.as_chunks().0, charge) {
                Place::Before([x, y, slope]) | Place::After([x, y, slope]) => y + slope * (charge - x),
                Place::Between(left, right) => hermite(left, right, charge),
            },
            (Self::Polynomial | Self::Chebyshev, &[lowest, highest, outside, ..])
                if !(lowest..=highest).contains(&charge) =>
            {
                outside
            }
            (Self::Polynomial, &[_, _, _, shift, ref terms @ ..]) => {
                terms.iter().rfold(0.0, |sum, term| sum * (charge + shift) + term)
            }
            (Self::Chebyshev, &[lowest, highest, _, ref terms @ ..]) => {
                clenshaw(terms, 2.0 * (charge - lowest) / (highest - lowest) - 1.0)
            }
            _ => 0.0,
        }
    }
}

/// Where a charge lies among points that each begin with theirs.
enum Place<const N: usize> {
    Before([f64; N]),
    Between([f64; N], [f64; N]),
    After([f64; N]),
}

#[inline(always)]
fn locate<const N: usize>(points: &[[f64; N]], charge: f64) -> Place<N> {
    let next = points.partition_point(|point| point[0] <= charge);
    match (points.get(next.wrapping_sub(1)), points.get(next)) {
        (Some(&left), Some(&right)) => Place::Between(left, right),
        (Some(&last), None) => Place::After(last),
        (None, first) => Place::Before(first.copied().unwrap_or([0.0; N])),
    }
}

/// The cubic with the values and slopes of two points.
#[inline(always)]
fn hermite([x0, y0, slope0]: [f64; 3], [x1, y1, slope1]: [f64; 3], x: f64) -> f64 {
    let width = x1 - x0;
    let t = (x - x0) / width;
    let rest = 1.0 - t;
    let left = (1.0 + 2.0 * t) * y0 + t * width * slope0;
    let right = (1.0 + 2.0 * rest) * y1 - rest * width * slope1;
    rest * rest * left + t * t * right
}

/// The sum of a Chebyshev series at `x`, from -1 to 1.
#[inline(always)]
fn clenshaw(terms: &[f64], x: f64) -> f64 {
    let Some((constant, higher)) = terms.split_first() else { return 0.0 };
    let [last, previous] =
        higher.iter().rfold([0.0; 2], |[last, previous], term| [2.0 * x * last - previous + term, last]);
    x * last - previous + constant
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(8))]
pub struct Function {
    start: u32,
    count: u16,
    form: u16,
}

impl Function {
    /// The function whose numbers are the `count` from index `start` of [`Edges::numbers`].
    pub fn new(form: Form, start: u32, count: u16) -> Self {
        Self { start, count, form: form as u16 }
    }

    #[inline(always)]
    fn form(self) -> Form {
        match self.form {
            0 => Form::Constant,
            1 => Form::Linear,
            2 => Form::Cubic,
            3 => Form::Polynomial,
            _ => Form::Chebyshev,
        }
    }
}

/// A window, for a time in ns or for an asymmetry.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Window {
    /// The charge in fC from which it applies.
    pub min_charge: f32,
    /// The indices of its lower and its upper edge.
    pub edges: [u32; 2],
}

argument! {
    #[derive(Clone, Copy)]
    pub struct Edges<'a> {
        /// What [`Window::edges`] point to.
        pub functions: In<'a, Function>,
        /// What those point to.
        pub numbers: In<'a, f64>,
    }
}

impl Edges<'_> {
    /// Whether a time is inside a window, or on an edge, at `charge` fC.
    #[inline(always)]
    pub fn admit_time(&self, window: &Window, charge: f32, time: f32) -> bool {
        let [lower, upper] = window.edges;
        (self.at(lower, charge)..=self.at(upper, charge)).contains(&time.into())
    }

    /// The same for an asymmetry, whose edges CMSSW rounds to single precision.
    #[inline(always)]
    pub fn admit_asymmetry(&self, window: &Window, charge: f32, asymmetry: f32) -> bool {
        let [lower, upper] = window.edges;
        (self.at(lower, charge) as f32..=self.at(upper, charge) as f32).contains(&asymmetry)
    }

    #[inline(always)]
    fn at(&self, edge: u32, charge: f32) -> f64 {
        let function = self.functions[edge as usize];
        let numbers = &self.numbers[function.start as usize..][..function.count.into()];
        function.form().evaluate(numbers, charge.into())
    }
}
