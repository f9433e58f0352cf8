//! An edge of one of HF's windows: a function of the charge in fC.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use hitforge_kernels::hcal::hf_window::Form;

use crate::Invalid;
use crate::error::invalid;

/// Each form with its name in text, in the order of their stored codes.
const FORMS: [(Form, &str); 5] = [
    (Form::Constant, "constant"),
    (Form::Linear, "linear"),
    (Form::Cubic, "cubic"),
    (Form::Polynomial, "polynomial"),
    (Form::Chebyshev, "chebyshev"),
];

const MAX_NUMBERS: usize = 4096;

/// A function of the charge. In text it is a plain number, or its form and numbers joined by colons, such as
/// `linear:0:0:50:3.25:400:5.25`.
#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    form: Form,
    numbers: Arc<[f64]>,
}

impl Edge {
    /// The function with the numbers that its [`Form`] lists.
    pub fn new(form: Form, numbers: &[f64]) -> Result<Self, Invalid> {
        let rise = |points: &[f64], size| {
            let is_whole = !points.is_empty() && points.len().is_multiple_of(size);
            is_whole && points.iter().step_by(size).is_sorted_by(|a, b| a < b)
        };
        let (fits, expected) = match form {
            Form::Constant => (numbers.len() == 1, "one value"),
            Form::Linear => (
                rise(numbers.get(2..).unwrap_or_default(), 2),
                "two slopes, and then a charge and a value for each point, with rising charges",
            ),
            Form::Cubic => {
                (rise(numbers, 3), "a charge, a value and a slope for each point, with rising charges")
            }
            Form::Polynomial => {
                (numbers.len() >= 4, "two charges, a value, a shift, and then its coefficients")
            }
            Form::Chebyshev => (
                matches!(numbers, [lowest, highest, _, ..] if lowest < highest),
                "two rising charges, a value, and then its coefficients",
            ),
        };
        let name = FORMS[form as usize].1;
        if numbers.len() > MAX_NUMBERS {
            Err(invalid!("a {name} edge has {} numbers, and the limit is {MAX_NUMBERS}", numbers.len()))
        } else if numbers.iter().any(|number| number.is_nan()) {
            Err(invalid!("a {name} edge has a value that is no number"))
        } else if !fits {
            Err(invalid!("a {name} edge must have {expected}"))
        } else {
            Ok(Self { form, numbers: numbers.into() })
        }
    }

    /// The edge that is the same at every charge.
    pub fn constant(value: f32) -> Self {
        Self { form: Form::Constant, numbers: [value.into()].into() }
    }

    /// The edge whose form has the stored number `code`.
    pub(super) fn from_code(code: u8, numbers: &[f64]) -> Result<Self, Invalid> {
        let form = FORMS.get(usize::from(code)).ok_or_else(|| invalid!("no form has the code {code}"))?;
        Self::new(form.0, numbers)
    }

    pub fn form(&self) -> Form {
        self.form
    }

    /// Its numbers, as its form lists them.
    pub fn numbers(&self) -> &[f64] {
        &self.numbers
    }

    /// The function `factor` x this one + `offset`, which has the same form.
    pub(crate) fn transformed(&self, factor: f64, offset: f64) -> Result<Self, Invalid> {
        let mut numbers = self.numbers.to_vec();
        let constant_term = if self.form == Form::Polynomial { 4 } else { 3 };
        if matches!(self.form, Form::Polynomial | Form::Chebyshev) && numbers.len() == constant_term {
            numbers.push(0.0);
        }
        for (index, number) in numbers.iter_mut().enumerate() {
            let value = factor * *number + offset;
            let slope = factor * *number;
            *number = match self.form {
                Form::Constant => value,
                Form::Linear if index < 2 => slope,
                Form::Linear => [*number, value][index % 2],
                Form::Cubic => [*number, value, slope][index % 3],
                _ if index == 2 || index == constant_term => value,
                _ if index > constant_term => slope,
                _ => *number,
            };
        }
        Self::new(self.form, &numbers)
    }
}

impl fmt::Display for Edge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.form == Form::Constant {
            return write!(f, "{:?}", self.numbers[0]);
        }
        f.write_str(FORMS[self.form as usize].1)?;
        self.numbers.iter().try_for_each(|number| write!(f, ":{number:?}"))
    }
}

impl FromStr for Edge {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (name, numbers) = text.split_once(':').unwrap_or((FORMS[0].1, text));
        let Some(&(form, _)) = FORMS.iter().find(|(_, known)| known.eq_ignore_ascii_case(name)) else {
            let known = FORMS.map(|(_, name)| name).join(", ");
            return Err(invalid!("the form is {name:?}, but should be one of {known}"));
        };
        let number = |field: &str| field.parse().map_err(|_| invalid!("{field:?} is no number"));
        Self::new(form, &numbers.split(':').map(number).collect::<Result<Vec<_>, _>>()?)
    }
}
