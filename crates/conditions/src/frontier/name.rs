//! Which sources mean a name on the server, and which names may go into a query.

use std::fmt;

use crate::Invalid;
use crate::error::invalid;

pub(super) const PREFIX: &str = "frontier:";
const LONGEST: usize = 255;

/// What a source asks the server for.
#[derive(Clone)]
pub(crate) struct Name {
    pub text: String,
    /// Whether it stood alone, as only a global tag's name may.
    pub is_bare: bool,
}

impl Name {
    /// The name in a source that is no file, or nothing if that is to be taken for a mistyped path.
    pub fn in_source(source: &str) -> Option<Result<Self, Invalid>> {
        if source.starts_with("frontier://") || source.starts_with("oracle://") {
            return Some(Err(invalid!("give the name of a global tag, or RECORD={PREFIX}TAG")));
        }
        if source.starts_with("auto:") {
            return Some(Err(invalid!(
                "that is a key of one CMSSW release; give the global tag that it stands for"
            )));
        }
        let text = source.strip_prefix(PREFIX).unwrap_or(source);
        let is_bare = text == source;
        // Files of Run 1 have their global tags in this form.
        let text = text.strip_suffix("::All").unwrap_or(text);
        let name = || checked(text).map(|text| Self { text: text.to_owned(), is_bare });
        (!is_bare || is_shaped_like_global_tag(text)).then(name)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", self.text)
    }
}

/// One that begins with a release, as `106X_dataRun2_v37`, or with a capital and has a version, as `GR_H_V22`.
fn is_shaped_like_global_tag(name: &str) -> bool {
    let is_number = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    let is_version = |word: &str| {
        let digits = word.trim_start_matches('L').strip_prefix(['v', 'V']);
        digits.is_some_and(|digits| is_number(digits.trim_end_matches(|c: char| c.is_ascii_uppercase())))
    };
    let Some((first, rest)) = name.split_once('_') else { return false };
    let has_release = first.strip_suffix('X').is_some_and(is_number);
    let has_version = first.starts_with(|c: char| c.is_ascii_uppercase()) && rest.split('_').any(is_version);
    (has_release || has_version)
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// The server pastes a name into its SQL as it is, so this stands before every query, also for names that it gave.
pub(super) fn checked(name: &str) -> Result<&str, Invalid> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.+@".contains(&byte));
    if is_plain && (1..=LONGEST).contains(&name.len()) {
        return Ok(name);
    }
    let shown: String = name.chars().take(LONGEST).collect();
    Err(invalid!("{shown:?} is no name of a tag, which has up to {LONGEST} letters, digits and _ - . + @"))
}

/// Whether it has the form of a payload's hash, and so is safe in a query and as the name of a file.
pub(super) fn is_hash(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::Name;

    fn meaning(source: &str) -> Option<Result<String, ()>> {
        Name::in_source(source).map(|name| name.map(|name| name.text).map_err(drop))
    }

    #[test]
    fn global_tags_are_known_by_their_shape() {
        for name in
            ["106X_dataRun2_v37", "76X_mcRun2_asymptotic_RunIIFall15DR76_v1", "MCRUN2_73_V7", "FT_53_LV5_AN1"]
        {
            assert_eq!(meaning(name), Some(Ok(name.to_owned())));
        }
        assert_eq!(meaning("GR_H_V22::All"), Some(Ok("GR_H_V22".to_owned())));
        assert_eq!(meaning("frontier:pedestals_v9.12"), Some(Ok("pedestals_v9.12".to_owned())));
    }

    #[test]
    fn a_mistyped_path_is_no_name() {
        let paths = [
            "conditons",
            "global_tag",
            "my_conditions_v2",
            "Run2024_conditions",
            "MY_CONDITIONS_2024",
            "106X_dataRun2_v37.db",
            "106X_dataRun2_v37/",
            "./106X_dataRun2_v37",
            "tags/106X_dataRun2_v37",
            "106X_dataRun2_v37#tag",
            "106X_data Run2_v37",
            "X_",
            "",
        ];
        for path in paths {
            assert_eq!(meaning(path), None, "{path}");
        }
    }

    #[test]
    fn what_could_change_a_query_is_refused() {
        let long = "x".repeat(256);
        for name in ["a' OR '1'='1", "a b", "a?:b", "a;", "é", "a\n", "", &long] {
            assert_eq!(meaning(&format!("frontier:{name}")), Some(Err(())), "{name}");
        }
    }
}
