//! Parameters' names.

use std::borrow::Cow;
use std::sync::Arc;

use crate::error::Error;

/// A parameter, by its index or by its name. Write `0` or `"k"` where one is asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Parameter {
    /// The position among the parameters, from 0.
    Index(usize),
    /// A name given with `names`. Without those, the names are `b0`, `b1` and so on.
    Name(String),
}

impl From<usize> for Parameter {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

impl From<&str> for Parameter {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl From<&String> for Parameter {
    fn from(name: &String) -> Self {
        Self::Name(name.clone())
    }
}

impl From<String> for Parameter {
    fn from(name: String) -> Self {
        Self::Name(name)
    }
}

/// The names of a list of parameters. Default ones are made when asked for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names(Option<Arc<[String]>>);

impl Names {
    pub(crate) fn new(
        names: impl IntoIterator<Item: Into<String>>,
        count: usize,
    ) -> Result<Self, Error> {
        let names: Arc<[String]> = names.into_iter().map(Into::into).collect();
        Error::check_count("names", names.len(), count)?;
        let mut seen = rustc_hash::FxHashSet::default();
        if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
            let (name, reason) = (name.clone(), "two parameters have this name".into());
            return Err(Error::InvalidParameter { name, reason });
        }
        Ok(Self(Some(names)))
    }

    pub(crate) fn get(&self, index: usize) -> Cow<'_, str> {
        match &self.0 {
            Some(names) => Cow::Borrowed(&names[index]),
            None => Cow::Owned(format!("b{index}")),
        }
    }

    pub(crate) fn invalid(&self, index: usize, reason: impl Into<String>) -> Error {
        Error::InvalidParameter { name: self.get(index).into_owned(), reason: reason.into() }
    }

    pub(crate) fn all(&self, count: usize) -> Vec<String> {
        (0..count).map(|j| self.get(j).into_owned()).collect()
    }

    /// The index of a parameter among `count`.
    pub(crate) fn find(&self, parameter: &Parameter, count: usize) -> Result<usize, Error> {
        let (index, name) = match parameter {
            Parameter::Index(index) if *index < count => return Ok(*index),
            Parameter::Index(index) => (None, Cow::Owned(format!("with index {index}"))),
            Parameter::Name(name) => {
                ((0..count).find(|&j| self.get(j) == *name), Cow::Borrowed(name))
            }
        };
        index.ok_or_else(|| Error::UnknownParameter {
            name: name.into_owned(),
            known: self.all(count),
        })
    }
}
