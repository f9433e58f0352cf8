//! Simulates CMS RAW events and their conditions.
