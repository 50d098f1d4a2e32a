//! A model's graph and programs.

use std::sync::OnceLock;

use crate::error::{Error, Input, limits};
use crate::kernel::{Expr, Graph, Node, NodeId, Program};
use crate::local::{Plan, Short};
use crate::number::Binary;

type Function<'a> = Box<dyn FnOnce(&[Expr], &[Expr]) -> Expr + 'a>;

/// The programs take the predictors and then y as inputs.
#[derive(Debug)]
pub(super) struct Compiled {
    pub graph: Graph,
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

impl Compiled {
    pub(super) fn new(
        predictors: usize,
        parameters: usize,
        function: Function,
    ) -> Result<Self, Error> {
        limits::PREDICTORS.check(predictors)?;
        limits::PARAMETERS.check(parameters)?;
        let mut graph = Graph::new();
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
    pub(super) fn values(&self) -> &Program {
        (self.values)
            .get_or_init(|| Program::compile(&self.graph, self.predictors + 1, &[self.residual]))
    }

    /// Fixing one factor of a product makes the other linear.
    #[inline]
    pub(super) fn linear(&self, plan: &Plan) -> Short<bool> {
        if plan.is_all_free() {
            return Short::from_slice(&self.linear);
        }
        self.graph.linear_parameters(self.output, self.linear.len(), &plan.free)
    }

    #[inline]
    pub(super) fn check_shape(&self, x: &[&[f64]], rows: usize) -> Result<(), Error> {
        Error::check_count("predictor columns", x.len(), self.predictors)?;
        (x.iter().enumerate()).try_for_each(|(i, column)| {
            Error::check_length(Input::Predictor(i), column.len(), rows)
        })
    }
}
