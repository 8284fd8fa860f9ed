//! Ordinary logs that are easy to misread, with the default settings.

mod encodings;
mod values;
