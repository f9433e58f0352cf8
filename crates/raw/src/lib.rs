//! Reads CMS event files into batches of FED fragments.
