//! Turns a graph into a [`Program`]: drops unused nodes, fuses products, assigns registers.

use smallvec::SmallVec;

use super::program::{Fused, Instruction, Operand, Operation, Register};
use super::{ExprGraph, Node, NodeId, Program};
use crate::number::{Binary, Unary};

#[derive(Clone, Copy, Default)]
struct Slot {
    /// Reads of the value that are still to be compiled.
    uses: u32,
    /// Where the value is, once it has been computed.
    place: Option<Operand>,
    /// The output column that the value belongs in.
    output: Option<Register>,
    /// A product that its only user computes.
    fused: bool,
}

struct Compiler<'a> {
    graph: &'a ExprGraph,
    slots: Vec<Slot>,
    program: Program,
    first_scratch: Register,
    free: Vec<Register>,
    /// Registers that become free after the current instruction.
    spent: SmallVec<[Register; 4]>,
}

impl Program {
    /// Compiles the nodes `outputs` of a graph that has `inputs` inputs.
    pub(crate) fn compile(graph: &ExprGraph, inputs: usize, outputs: &[NodeId]) -> Self {
        let fixed = outputs.len() + inputs;
        let mut compiler = Compiler {
            graph,
            slots: vec![Slot::default(); graph.len()],
            program: Program {
                prologue: Vec::with_capacity(16),
                instructions: Vec::with_capacity(16),
                outputs: outputs.len(),
                registers: fixed,
            },
            first_scratch: fixed as Register,
            free: Vec::new(),
            spent: SmallVec::new(),
        };
        let Some(&last) = outputs.iter().max() else {
            return compiler.program;
        };
        compiler.count_uses(outputs, last);
        for (id, node) in graph.up_to(last) {
            let slot = compiler.slots[id.index()];
            if slot.uses > 0 && !slot.fused && slot.place.is_none() {
                compiler.lower(id, node);
            }
        }
        for (column, &id) in (0..).zip(outputs) {
            let value = compiler.read(id);
            if value != Operand::Register(column) {
                compiler.emit(Operation::Copy(value), column);
            }
        }
        compiler.program
    }
}

impl Compiler<'_> {
    fn count_uses(&mut self, outputs: &[NodeId], last: NodeId) {
        for (column, id) in (0..).zip(outputs) {
            self.slots[id.index()].uses += 1;
            self.slots[id.index()].output = Some(column);
        }
        for (id, node) in self.graph.up_to(last).rev() {
            if self.slots[id.index()].uses > 0 {
                node.operands().for_each(|a| self.slots[a.index()].uses += 1);
            }
        }
        for (id, node) in self.graph.up_to(last).rev() {
            let Slot { uses, fused, .. } = self.slots[id.index()];
            if let Node::Binary(Binary::Add | Binary::Sub | Binary::Mul, a, b) = node
                && uses > 0
                && !fused
                && let Some(product) = [b, a].into_iter().find(|&id| self.can_fuse(id))
            {
                self.slots[product.index()].fused = true;
            }
        }
    }

    fn can_fuse(&self, id: NodeId) -> bool {
        matches!(self.graph.node(id), Node::Binary(Binary::Mul, ..))
            && self.graph.is_varying(id)
            && self.slots[id.index()].uses == 1
    }

    fn lower(&mut self, id: NodeId, node: Node) {
        if !self.graph.is_varying(id) {
            return self.lower_uniform(id, node);
        }
        let operation = match node {
            Node::Input(input) => {
                let column = self.program.input_column(input as usize) as Register;
                self.slots[id.index()].place = Some(Operand::Register(column));
                return;
            }
            Node::Unary(Unary::Sin | Unary::Cos, angle) => return self.lower_sin_cos(angle),
            Node::Binary(Binary::Pow, base, exponent) => {
                return self.lower_pow_ln(id, base, exponent);
            }
            Node::Unary(op, a) => Operation::Unary(op, self.register(a)),
            Node::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::Div), a, b) => {
                self.arithmetic(op, a, b)
            }
            Node::Binary(op, a, b) => Operation::Binary(op, self.register(a), self.register(b)),
            Node::Select(condition, yes, no) => {
                let [condition, yes, no] = [condition, yes, no].map(|id| self.register(id));
                Operation::Select(condition, yes, no)
            }
            Node::Constant(_) | Node::Parameter(_) => unreachable!("these are uniform"),
        };
        let result = self.define(Some(id));
        self.emit(operation, result);
    }

    fn lower_uniform(&mut self, id: NodeId, node: Node) {
        let node = node.map_operands(|operand| match self.read(operand) {
            Operand::Uniform(index) => NodeId(index),
            Operand::Register(_) => unreachable!("a uniform node has uniform operands"),
        });
        let index = self.program.prologue.len() as u32;
        self.program.prologue.push(node);
        self.slots[id.index()].place = Some(Operand::Uniform(index));
    }

    fn arithmetic(&mut self, op: Binary, a: NodeId, b: NodeId) -> Operation {
        let is_fused = |id: NodeId| self.slots[id.index()].fused;
        let (product, other) = if is_fused(a) { (a, b) } else { (b, a) };
        let (true, Node::Binary(_, p, q)) = (is_fused(product), self.graph.node(product)) else {
            return Operation::Arithmetic(op, self.read(a), self.read(b));
        };
        let how = match op {
            Binary::Add => Fused::Plus,
            Binary::Sub if product == a => Fused::Minus,
            Binary::Sub => Fused::SubtractedFrom,
            _ => Fused::Times,
        };
        Operation::Product(how, self.read(p), self.register(q), self.read(other))
    }

    /// The given node, if the program needs it and has not computed it yet.
    fn pending(&self, node: Node) -> Option<NodeId> {
        self.graph.find(node).filter(|id| {
            let slot = self.slots[id.index()];
            slot.uses > 0 && slot.place.is_none()
        })
    }

    fn lower_sin_cos(&mut self, angle: NodeId) {
        let pair = [Unary::Sin, Unary::Cos].map(|op| self.pending(Node::Unary(op, angle)));
        if pair.iter().all(Option::is_some) {
            self.read(angle);
        }
        let angle = self.register(angle);
        let [sin, cos] = pair.map(|id| self.define(id));
        self.emit(Operation::SinCos { angle, cos }, sin);
    }

    fn lower_pow_ln(&mut self, power: NodeId, base: NodeId, exponent: NodeId) {
        let ln = self.pending(Node::Unary(Unary::Ln, base));
        let ln = ln.filter(|&ln| self.graph.is_varying(ln));
        if ln.is_some() {
            self.read(base);
        }
        let (base, exponent) = (self.register(base), self.register(exponent));
        let [power, ln] = [Some(power), ln].map(|id| self.define(id));
        self.emit(Operation::PowLn { base, exponent, ln }, power);
    }

    /// Uses up one read of a value.
    fn read(&mut self, id: NodeId) -> Operand {
        let slot = &mut self.slots[id.index()];
        slot.uses -= 1;
        let place = slot.place.expect("operands are compiled first");
        if let Operand::Register(register) = place
            && slot.uses == 0
            && register >= self.first_scratch
        {
            self.spent.push(register);
        }
        place
    }

    /// Reads a value as a column, spreading a uniform over a scratch one.
    fn register(&mut self, id: NodeId) -> Register {
        match self.read(id) {
            Operand::Register(register) => register,
            uniform => {
                let result = self.define(None);
                let operation = Operation::Copy(uniform);
                (self.program.instructions).push(Instruction { operation, result });
                result
            }
        }
    }

    /// Chooses the register for a node, or for a value that outlives no instruction.
    fn define(&mut self, id: Option<NodeId>) -> Register {
        let output = id.and_then(|id| self.slots[id.index()].output);
        let register = output.or_else(|| self.free.pop()).unwrap_or_else(|| {
            self.program.registers += 1;
            self.program.registers as Register - 1
        });
        match id {
            Some(id) => self.slots[id.index()].place = Some(Operand::Register(register)),
            None => self.spent.push(register),
        }
        register
    }

    fn emit(&mut self, operation: Operation, result: Register) {
        (self.program.instructions).push(Instruction { operation, result });
        self.free.extend(self.spent.drain(..));
    }
}
