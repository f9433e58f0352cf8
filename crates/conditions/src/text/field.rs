//! The ways in which a field can spell a number.

pub trait Field: Sized {
    /// Whether it is a floating-point number.
    const HAS_DECIMALS: bool = false;

    fn expected() -> String;

    fn parse(field: &str) -> Option<Self>;
}

macro_rules! integer_fields {
    ($($type:ident)*) => {$(
        impl Field for $type {
            fn expected() -> String {
                format!("a whole number from {} to {}", Self::MIN, Self::MAX)
            }

            fn parse(field: &str) -> Option<Self> {
                field.parse().ok().or_else(|| whole_number(field)?.try_into().ok())
            }
        }
    )*};
}

macro_rules! float_fields {
    ($($type:ident)*) => {$(
        impl Field for $type {
            const HAS_DECIMALS: bool = true;

            fn expected() -> String {
                "a finite number".to_owned()
            }

            fn parse(field: &str) -> Option<Self> {
                field.parse().ok().filter(|value: &Self| value.is_finite())
            }
        }
    )*};
}

integer_fields!(u8 u16 u32 u64 usize i8 i16 i32 i64);
float_fields!(f32 f64);

pub(super) fn hex_digits(field: &str) -> Option<&str> {
    field.strip_prefix("0x").or_else(|| field.strip_prefix("0X"))
}

/// A whole number in hexadecimal, or written as a float that has lost none of its digits.
fn whole_number(field: &str) -> Option<i128> {
    if let Some(digits) = hex_digits(field) {
        return i128::from_str_radix(digits, 16).ok();
    }
    let (mantissa, exponent) = field.split_once(['e', 'E']).unwrap_or((field, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let (kept, dropped) = fraction.split_at_checked(exponent.parse().ok()?)?;
    dropped.bytes().all(|digit| digit == b'0').then(|| format!("{whole}{kept}").parse().ok())?
}

pub(super) fn is_number(field: &str) -> bool {
    let digits = field.trim_start_matches(['+', '-', '−']);
    hex_digits(digits).is_some()
        || digits.starts_with(|c: char| c.is_ascii_digit() || c == '.')
            && digits.replace(',', "").parse::<f64>().is_ok()
}

/// Whether a number has the form of `1,234`.
pub(super) fn may_be_thousands(field: &str) -> bool {
    let digits = |part: &str| part.bytes().all(|digit| digit.is_ascii_digit());
    field.trim_start_matches(['+', '-']).split_once(',').is_some_and(|(before, after)| {
        (1..=3).contains(&before.len())
            && !before.starts_with('0')
            && after.len() == 3
            && digits(before)
            && digits(after)
    })
}
