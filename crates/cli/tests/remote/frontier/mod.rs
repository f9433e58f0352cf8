//! Conditions from Frontier: against the real servlet's recorded replies, and against a stand-in for it. Both are beside
//! the folder of reference data.

pub mod faults;
pub mod jobs;
pub mod recorded;
pub mod support;
