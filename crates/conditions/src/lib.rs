//! Reads CMS conditions into dense, checked tables.
