//! Models parsed from text.
