//! The XML archive, which `conddb dump` prints. Each member is an element with the member's name.

use std::any::Any;
use std::rc::Rc;
use std::str::FromStr;

use quick_xml::events::{BytesStart, Event};

use super::{Archive, Class, Load, Name, Target, check_version};
use crate::Invalid;

/// Reads a dump, which must be a `T` to its last element.
pub fn from_xml<T: Load>(text: &str) -> Result<T, Invalid> {
    let mut reader = Reader { text, events: quick_xml::Reader::from_str(text), claimed: 0 };
    reader.events.config_mut().expand_empty_elements = true;
    reader.open(Name::Is("boost_serialization"))?;
    let payload = T::load(&mut reader, Name::Is("cmsCondPayload"))?;
    // Some releases print the dump before the archive has closed its root.
    let mut end = reader.next_markup()?;
    if matches!(end, Event::End(_)) {
        end = reader.next_markup()?;
    }
    match end {
        Event::Eof => Ok(payload),
        other => Err(reader.unexpected(&other, "the end of the file")),
    }
}

struct Reader<'a> {
    text: &'a str,
    events: quick_xml::Reader<&'a [u8]>,
    claimed: u64,
}

impl Name {
    fn matches(self, element: &str) -> bool {
        let letters = |name: &'_ str| {
            name.bytes()
                .filter(u8::is_ascii_alphanumeric)
                .map(|byte| byte.to_ascii_lowercase())
                .collect::<Vec<_>>()
        };
        match self {
            // A base class is named after its type, in a way that depends on the compiler.
            Self::Is(name) => name == element || name == "base" || letters(name) == letters(element),
            Self::Numbered(stem) => letters(element)
                .strip_prefix(&letters(stem)[..])
                .is_some_and(|rest| rest.iter().all(u8::is_ascii_digit)),
        }
    }
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<Event<'a>, Invalid> {
        self.events.read_event().map_err(|error| self.invalid(error.to_string()))
    }

    /// The next start, end, or text that is not blank.
    fn next_markup(&mut self) -> Result<Event<'a>, Invalid> {
        loop {
            match self.next()? {
                Event::Text(text) if text.trim().is_empty() => {}
                Event::Decl(_) | Event::DocType(_) | Event::Comment(_) => {}
                event => return Ok(event),
            }
        }
    }

    fn open(&mut self, name: Name) -> Result<BytesStart<'a>, Invalid> {
        let (Name::Is(expected) | Name::Numbered(expected)) = name;
        match self.next_markup()? {
            Event::Start(start) if name.matches(start.name().0) => Ok(start),
            other => Err(self.unexpected(&other, &format!("<{expected}>"))),
        }
    }

    fn number<T: FromStr>(&mut self, name: Name) -> Result<T, Invalid> {
        self.open(name)?;
        let event = self.next_markup()?;
        let number = if let Event::Text(text) = &event { text.trim().parse().ok() } else { None };
        let number = number.ok_or_else(|| self.unexpected(&event, "a number"))?;
        self.leave().map(|()| number)
    }

    fn unexpected(&self, found: &Event, expected: &str) -> Invalid {
        let found = match found {
            Event::Start(start) => format!("<{:.40}>", start.name().0),
            Event::End(end) => format!("</{:.40}>", &**end),
            Event::Eof => "the end of the file".to_owned(),
            other => format!("\"{:.40}\"", other.trim()),
        };
        self.invalid(format!("there is {found} where a dump of this record has {expected}"))
    }
}

impl Archive for Reader<'_> {
    fn integer(&mut self, name: Name) -> Result<i128, Invalid> {
        self.number(name)
    }

    fn float(&mut self, name: Name) -> Result<f32, Invalid> {
        self.number(name)
    }

    fn double(&mut self, name: Name) -> Result<f64, Invalid> {
        self.number(name)
    }

    fn string(&mut self, name: Name) -> Result<String, Invalid> {
        let start = self.open(name)?;
        let text = self.events.read_text(start.name()).map_err(|error| self.invalid(error.to_string()))?;
        Ok(quick_xml::escape::unescape(&text).map_err(|error| self.invalid(error.to_string()))?.into_owned())
    }

    fn enter(&mut self, name: Name, class: Option<Class>) -> Result<(), Invalid> {
        let start = self.open(name)?;
        let version = start.try_get_attribute("version").map_err(|error| self.invalid(error.to_string()))?;
        let Some(version) = version else { return Ok(()) };
        check_version(
            self,
            version.value.parse().map_err(|_| self.invalid("a version is no number".to_owned()))?,
            class.map_or(0, |class| class.version),
        )
    }

    fn leave(&mut self) -> Result<(), Invalid> {
        match self.next_markup()? {
            Event::End(_) => Ok(()),
            other => Err(self.unexpected(&other, "a closing tag")),
        }
    }

    fn pointer(&mut self, _: bool, _: u32) -> Result<Target, Invalid> {
        Err(self.invalid("pointers are not read from XML; give the CondDB file".to_owned()))
    }

    fn keep(&mut self, _: Rc<dyn Any>) {}

    fn remaining(&self) -> usize {
        self.events.get_ref().len()
    }

    fn claimed(&mut self) -> &mut u64 {
        &mut self.claimed
    }

    fn invalid(&self, cause: String) -> Invalid {
        let read = &self.text.as_bytes()[..self.text.len() - self.remaining()];
        Invalid::at(1 + read.iter().filter(|&&byte| byte == b'\n').count(), cause)
    }
}
