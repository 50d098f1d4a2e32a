//! The number that users' functions compute with.
//!
//! [`Number`] supplies the operators, `f64`'s method names and `DualNum` once, on top of the few
//! primitives of [`Arithmetic`]. What a primitive does is up to the representation: a plain `f64`
//! computes, a dual number also differentiates, and a recorded value adds a node to a graph.

mod dual;
mod functions;
mod operation;
mod operators;
pub(crate) mod rules;
mod traits;

pub use dual::Dual;
pub use operation::{Binary, Unary};

/// The primitives from which every operation on a [`Number`] is built.
pub trait Arithmetic: Copy + std::fmt::Debug + Send + Sync + 'static {
    /// The order of the derivatives that the number carries.
    const ORDER: usize;

    /// A number that depends on nothing.
    fn constant(value: f64) -> Self;
    /// The value, for a caller that is about to branch on it.
    fn value(self) -> f64;
    /// The value, if it depends on no parameter and no row.
    fn literal(self) -> Option<f64> {
        None
    }
    /// Applies a function of one argument.
    fn unary(self, op: Unary) -> Self;
    /// Applies a function of two arguments.
    fn binary(self, op: Binary, other: Self) -> Self;
    /// `yes` where `self` is not zero, and `no` elsewhere.
    fn select(self, yes: Self, no: Self) -> Self;
}

/// A real number inside a model or a residual function: an [`Expr`](crate::Expr) or a [`Dual`].
///
/// It is `Copy`, has `f64`'s operators and method names, and mixes with `f64` and `&f64` on either
/// side of an operator. `Number::from(2.0)` makes a constant. It implements
/// [`DualNum`](num_dual::DualNum), so generic functions accept it.
#[derive(Clone, Copy)]
pub struct Number<T>(pub(crate) T);

/// The outcome of a comparison such as [`Number::less_than`], for [`select`].
#[derive(Clone, Copy, Debug)]
pub struct Condition<T>(pub(crate) T);

/// `yes` where the condition holds and `no` elsewhere: the `if` of a [`Model`](crate::Model).
///
/// The side not taken may be NaN or infinite.
///
/// ```
/// use residua::{Model, select};
///
/// let delayed = Model::new(|x, [a, k, t]| select(x.less_than(t), a, a * (-k * (x - t)).exp()));
/// assert_eq!(delayed.predict(&[0.0], &[2.0, 1.0, 5.0])?, [2.0]);
/// # Ok::<(), residua::Error>(())
/// ```
#[inline]
pub fn select<T: Arithmetic>(
    condition: Condition<T>,
    yes: impl Into<Number<T>>,
    no: impl Into<Number<T>>,
) -> Number<T> {
    Number(condition.0.select(yes.into().0, no.into().0))
}

impl<T: Arithmetic> Number<T> {
    #[inline(always)]
    pub(crate) fn unary(self, op: Unary) -> Self {
        Self(self.0.unary(op))
    }

    #[inline(always)]
    pub(crate) fn binary(self, op: Binary, other: impl Into<Self>) -> Self {
        Self(self.0.binary(op, other.into().0))
    }
}
