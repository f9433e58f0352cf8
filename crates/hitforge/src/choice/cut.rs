//! The text of a cut, such as `RecHitEB.energy>0.5`.

use hitforge_kernels::collection::{Number, Shape};
use hitforge_kernels::select::Passing;
use hitforge_runtime::Cut;

use super::catalogue::{Name, look_up};
use super::{Entry, Mistake};

const OPERATORS: [(&str, Passing); 6] = [
    ("<", Passing { below: true, equal: false, above: false }),
    ("<=", Passing { below: true, equal: true, above: false }),
    (">", Passing { below: false, equal: false, above: true }),
    (">=", Passing { below: false, equal: true, above: true }),
    ("==", Passing { below: false, equal: true, above: false }),
    ("!=", Passing { below: true, equal: false, above: true }),
];

const FORM: &str = "write a field, one of < <= > >= == != and a number, as in 'RecHitEB.energy>0.5'. A shell needs \
                    the quotes";

pub(super) fn parse(text: &str) -> Result<(&'static Entry, Cut), Mistake> {
    let wrong = |expected| Mistake::Cut { cut: text.to_owned(), expected };
    let is_operator = |letter| "<>=!".contains(letter);
    let (name, rest) = text.split_at(text.find(is_operator).ok_or_else(|| wrong(FORM))?);
    let number = rest.trim_start_matches(is_operator);
    let operator = &rest[..rest.len() - number.len()];
    let (_, passing) = OPERATORS.into_iter().find(|(own, _)| *own == operator).ok_or_else(|| wrong(FORM))?;
    if number.contains(is_operator) {
        return Err(wrong("give each comparison as a cut of its own. A row must pass them all"));
    }
    let number = match number.trim().to_ascii_lowercase().as_str() {
        "true" => 1.0,
        "false" => 0.0,
        number => number.parse::<f64>().map_err(|_| wrong(FORM))?,
    };

    let Name { entry, field } = look_up(name.trim())?;
    let (field, declared) = field.and_then(|field| entry.field(field)).ok_or_else(|| wrong(FORM))?;
    if declared.shape != Shape::Single {
        return Err(wrong("its field has several values in a row"));
    }
    // A hit that prints as 0.1 is then equal to 0.1, as in NumPy.
    let threshold = if declared.number == Number::F32 { f64::from(number as f32) } else { number };
    if !threshold.is_finite() {
        return Err(wrong("its number must be finite"));
    }
    Ok((entry, Cut { collection: entry.name, field, passing, threshold }))
}

pub(super) fn describe(cut: &Cut) -> String {
    let (operator, _) = OPERATORS.into_iter().find(|(_, own)| *own == cut.passing).expect("it was parsed");
    let is_float =
        hitforge_detectors::field(cut.collection, cut.field).is_some_and(|own| own.number == Number::F32);
    let number = if is_float { (cut.threshold as f32).to_string() } else { cut.threshold.to_string() };
    format!("{}.{}{operator}{number}", cut.collection, cut.field)
}
