//! The library's tests, through its public API. They are one program, which keeps the build short.

#[allow(dead_code)]
#[path = "../../src/compare/nist/curves.rs"]
mod curves;
#[allow(dead_code)]
#[path = "../../src/compare/nist/data.rs"]
mod data;

mod bounds;
mod chunks;
mod derivatives;
mod hard;
mod input;
mod linear;
mod nist;
mod robust;
mod search;
mod solver;
mod stress;
mod support;
mod surveys;
mod uncertainty;
mod verdicts;
