//! The library's tests, through its public API. They are one program, which keeps the build short.

#[allow(dead_code)]
#[path = "../../src/compare/nist/curves.rs"]
mod curves;
#[allow(dead_code)]
#[path = "../../src/compare/nist/data.rs"]
mod data;

mod nist;
mod support;
