//! A model's graph and programs.

mod rows;

use std::sync::OnceLock;

pub(crate) use rows::CurveRows;

use crate::error::{Error, Input, limits};
use crate::expr::{Expr, ExprGraph, Node, NodeId, Program};
use crate::linalg::{Short, short_copy};
use crate::number::Binary;
use crate::parameters::ParameterSpace;

type Function<'a> = Box<dyn FnOnce(&[Expr], &[Expr]) -> Expr + 'a>;

/// The programs take the predictors and then y as inputs.
#[derive(Debug)]
pub(crate) struct RecordedCurve {
    pub graph: ExprGraph,
    pub output: NodeId,
    pub predictors: usize,
    /// The model minus y.
    residual: NodeId,
    /// Computes [J f].
    pub jacobian: Program,
    values: OnceLock<Program>,
    /// Which parameters enter linearly when none is fixed.
    linear: Short<bool>,
}

impl RecordedCurve {
    pub(crate) fn new(
        predictors: usize,
        parameters: usize,
        function: Function,
    ) -> Result<Self, Error> {
        limits::PREDICTORS.check(predictors)?;
        limits::PARAMETERS.check(parameters)?;
        let mut graph = ExprGraph::new();
        let variables: Short<NodeId> =
            (0..parameters as u32).map(|j| graph.add(Node::Parameter(j))).collect();
        let output = graph.record(|| {
            let x: Short<Expr> = (0..predictors).map(Expr::input).collect();
            let b: Short<Expr> = (0..parameters).map(Expr::parameter).collect();
            vec![function(&x, &b)]
        })?[0];
        let y = graph.add(Node::Input(predictors as u32));
        let residual = graph.add(Node::Binary(Binary::Sub, output, y));
        let mut columns = graph.gradient(output, &variables)?;
        columns.push(residual);
        Ok(Self {
            jacobian: Program::compile(&graph, predictors + 1, &columns),
            values: OnceLock::new(),
            linear: graph.linear_parameters(output, parameters, &Short::from_iter(0..parameters)),
            graph,
            output,
            predictors,
            residual,
        })
    }

    /// The program that computes f alone.
    #[inline]
    pub(crate) fn values(&self) -> &Program {
        (self.values)
            .get_or_init(|| Program::compile(&self.graph, self.predictors + 1, &[self.residual]))
    }

    /// Fixing one factor of a product makes the other linear.
    #[inline]
    pub(crate) fn linear(&self, space: &ParameterSpace) -> Short<bool> {
        if space.is_all_free() {
            return short_copy(&self.linear);
        }
        self.graph.linear_parameters(self.output, self.linear.len(), &space.free)
    }

    #[inline]
    pub(crate) fn check_shape(&self, x: &[&[f64]], rows: usize) -> Result<(), Error> {
        Error::check_count("predictor columns", x.len(), self.predictors)?;
        (x.iter().enumerate()).try_for_each(|(i, column)| {
            Error::check_length(Input::Predictor(i), column.len(), rows)
        })
    }
}
