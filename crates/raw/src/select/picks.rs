//! Events picked by number, in the notation of CMSSW's `edmPickEvents`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::error::{Cause, Problem};
use crate::{Error, EventId, text};

/// One wanted event: `run:lumi:event`, or `run:event` in any luminosity block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pick {
    run: u32,
    lumi: Option<u32>,
    event: u64,
}

impl FromStr for Pick {
    type Err = Cause;

    fn from_str(text: &str) -> Result<Self, Cause> {
        let parse = || match text.split(':').map(str::trim).collect::<Vec<_>>()[..] {
            [run, lumi, event] => Some(Self {
                run: run.parse().ok()?,
                lumi: Some(lumi.parse().ok()?),
                event: event.parse().ok()?,
            }),
            [run, event] => Some(Self { run: run.parse().ok()?, lumi: None, event: event.parse().ok()? }),
            _ => None,
        };
        let shown = || text.chars().take(60).collect::<String>();
        parse().ok_or_else(|| {
            Cause::Syntax(format!("{:?} is not run:lumi:event, such as 180250:1:76189", shown()))
        })
    }
}

impl fmt::Display for Pick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lumi {
            Some(lumi) => write!(f, "{}:{lumi}:{}", self.run, self.event),
            None => write!(f, "{}:{}", self.run, self.event),
        }
    }
}

/// A set of wanted events, which remembers those that were found.
#[derive(Clone, Debug, Default)]
pub struct Picks {
    /// By run and event number.
    picks: BTreeMap<(u32, u64), Vec<(Pick, bool)>>,
}

impl Picks {
    /// Reads a text file of picks: one a line, or several separated by commas, semicolons or spaces.
    pub fn read(path: &Path) -> Result<Self, Error> {
        text::read(path).and_then(|text| Self::parse(&text)).map_err(|problem| problem.in_file(path))
    }

    fn parse(text: &str) -> Result<Self, Problem> {
        let mut picks = Self::default();
        for (number, line) in text::lines(text) {
            let line = line.split('#').next().unwrap_or_default();
            let line = line.split(':').map(str::trim).collect::<Vec<_>>().join(":");
            for word in
                line.split(|c: char| c.is_whitespace() || ",;'\"".contains(c)).filter(|word| !word.is_empty())
            {
                picks.extend([word.parse().map_err(|cause| Problem::from(cause).on_line(number))?]);
            }
        }
        if picks.picks.is_empty() {
            Err(Cause::Syntax("this list of events names none".into()).into())
        } else {
            Ok(picks)
        }
    }

    /// The picks that no event has matched so far.
    pub fn missing(&self) -> impl Iterator<Item = Pick> + '_ {
        self.picks.values().flatten().filter(|(_, found)| !found).map(|&(pick, _)| pick)
    }

    /// Whether `id` is picked.
    pub(super) fn find(&mut self, id: EventId) -> bool {
        let candidates = self.picks.get_mut(&(id.run, id.event)).into_iter().flatten();
        let matches = |pick: &Pick| pick.lumi.is_none_or(|lumi| lumi == id.lumi);
        candidates.filter(|(pick, _)| matches(pick)).map(|(_, found)| *found = true).count() > 0
    }
}

impl Extend<Pick> for Picks {
    fn extend<I: IntoIterator<Item = Pick>>(&mut self, picks: I) {
        for pick in picks {
            self.picks.entry((pick.run, pick.event)).or_default().push((pick, false));
        }
    }
}
