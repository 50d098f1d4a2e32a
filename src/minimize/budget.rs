//! What all descents of one fit share: the clock, the callback and the count of evaluations.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use crate::error::Termination;

/// The state after an accepted step, as a callback sees it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Iteration<'a> {
    /// The steps accepted so far in this descent.
    pub iterations: usize,
    /// The points evaluated so far in this descent.
    pub evaluations: usize,
    /// The parameters.
    pub params: &'a [f64],
    /// What is being minimised: S, or the sum of the robust loss.
    pub cost: f64,
}

pub(crate) type Observer<'a> = Option<&'a mut (dyn FnMut(&Iteration) -> ControlFlow<()> + 'a)>;

#[derive(Default)]
pub(crate) struct Budget<'a> {
    deadline: Option<Instant>,
    observer: Observer<'a>,
    /// The points evaluated so far.
    pub evaluations: usize,
    /// Why work was cut short, if it was. Nothing goes on after that.
    pub interruption: Option<Termination>,
}

impl<'a> Budget<'a> {
    /// Starts the clock.
    #[inline]
    pub(crate) fn new(time_limit: Option<Duration>, observer: Observer<'a>) -> Self {
        let deadline = time_limit.and_then(|limit| Instant::now().checked_add(limit));
        Self { deadline, observer, evaluations: 0, interruption: None }
    }

    /// Asks for leave to do more work.
    #[inline]
    pub(crate) fn check(&mut self) -> ControlFlow<Termination> {
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            self.interruption.get_or_insert(Termination::TimeLimit);
        }
        self.interruption.map_or(ControlFlow::Continue(()), ControlFlow::Break)
    }

    #[inline]
    pub(crate) fn is_observed(&self) -> bool {
        self.observer.is_some()
    }

    /// Shows a step to the callback, which may cancel.
    pub(crate) fn show(&mut self, iteration: &Iteration) -> ControlFlow<Termination> {
        if self.interruption.is_none()
            && self.observer.as_mut().is_some_and(|observe| observe(iteration).is_break())
        {
            self.interruption = Some(Termination::Cancelled);
        }
        self.interruption.map_or(ControlFlow::Continue(()), ControlFlow::Break)
    }

    /// Runs `work` on the same clock, out of the callback's sight.
    #[cfg(feature = "sparse")]
    pub(crate) fn unobserved<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        let observer = self.observer.take();
        let result = work(self);
        self.observer = observer;
        result
    }
}
