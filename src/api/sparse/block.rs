//! Handles of blocks of parameters, and the groups of them that a residual takes.

use std::array::from_fn;
use std::ops::Range;

use crate::error::Error;
use crate::expr::Expr;

/// Which block of which graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub(super) graph: u32,
    pub(super) index: u32,
    /// Its first parameter.
    pub(super) start: u32,
}

impl Key {
    /// The block's index, if it is among the first `count` of this graph.
    #[inline]
    pub(super) fn within(self, graph: u32, count: usize) -> Result<usize, Error> {
        let block = self.index as usize;
        if self.graph != graph || block >= count {
            return Err(Error::ForeignBlock { block });
        }
        Ok(block)
    }
}

/// The handle of `N` parameters in a [`Graph`](super::Graph).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block<const N: usize>(pub(super) Key);

impl<const N: usize> Block<N> {
    /// Its number in messages and reports. Blocks count from 0, in the order they were added.
    pub fn index(self) -> usize {
        self.0.index as usize
    }

    /// Where it is among all parameters: in `params()` and `std_errors()` of a solution, in the
    /// best point of an error, and in what a callback sees.
    pub fn range(self) -> Range<usize> {
        self.0.start as usize..self.0.start as usize + N
    }
}

/// Some blocks: a [`Block`], or a tuple, an array or a slice of them.
pub trait Selection {
    #[doc(hidden)]
    fn each(&self, visit: &mut impl FnMut(Key));
}

/// The blocks of one residual: a [`Block`], or a tuple or an array of them.
pub trait Blocks: Selection {
    /// What the residual's closure receives: the same shape, with `[Expr; N]` for each `Block<N>`.
    type Values;

    /// Makes the values, given a source of them that is told each block's size and each entry.
    #[doc(hidden)]
    fn values(source: &mut impl FnMut(usize, usize) -> Expr) -> Self::Values;
}

impl<const N: usize> Selection for Block<N> {
    fn each(&self, visit: &mut impl FnMut(Key)) {
        visit(self.0);
    }
}

impl<const N: usize> Blocks for Block<N> {
    type Values = [Expr; N];

    fn values(source: &mut impl FnMut(usize, usize) -> Expr) -> [Expr; N] {
        from_fn(|entry| source(N, entry))
    }
}

impl<B: Selection> Selection for &[B] {
    fn each(&self, visit: &mut impl FnMut(Key)) {
        self.iter().for_each(|blocks| blocks.each(visit));
    }
}

impl<B: Selection> Selection for &Vec<B> {
    fn each(&self, visit: &mut impl FnMut(Key)) {
        self.as_slice().each(visit);
    }
}

impl<B: Selection, const K: usize> Selection for [B; K] {
    fn each(&self, visit: &mut impl FnMut(Key)) {
        self.as_slice().each(visit);
    }
}

impl<B: Blocks, const K: usize> Blocks for [B; K] {
    type Values = [B::Values; K];

    fn values(source: &mut impl FnMut(usize, usize) -> Expr) -> Self::Values {
        const { assert!(K > 0, "a residual needs at least one block") };
        from_fn(|_| B::values(source))
    }
}

macro_rules! tuples {
    ($(($($member:ident $position:tt),*))*) => {$(
        impl<$($member: Selection),*> Selection for ($($member,)*) {
            fn each(&self, visit: &mut impl FnMut(Key)) {
                $(self.$position.each(visit);)*
            }
        }

        impl<$($member: Blocks),*> Blocks for ($($member,)*) {
            type Values = ($($member::Values,)*);

            fn values(source: &mut impl FnMut(usize, usize) -> Expr) -> Self::Values {
                ($($member::values(source),)*)
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}
