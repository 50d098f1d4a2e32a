//! Which blocks move, and where each is among the parameters and in a step.

use std::ops::Range;
use std::sync::Arc;

use super::Graph;
use super::manifold::Retraction;
use crate::parameters::ParameterSpace;

#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    /// Its first parameter.
    pub start: u32,
    pub size: u32,
    pub manifold: Option<u32>,
    /// Its number among the free blocks. Those are the ones in use that are not fixed.
    pub free: Option<u32>,
    pub used: bool,
    pub fixed: bool,
}

impl Place {
    pub(super) fn parameters(&self) -> Range<usize> {
        self.start as usize..(self.start + self.size) as usize
    }
}

#[derive(Debug)]
pub(super) struct Variables {
    pub places: Vec<Place>,
    pub retractions: Vec<Arc<Retraction>>,
    /// The number of variables in each free block.
    pub sizes: Vec<u32>,
    /// The first variable of each free block, and the end of the last.
    pub starts: Vec<u32>,
    plain: Vec<(u32, u32)>,
    /// For each manifold, the first parameter and the first variable of its free blocks.
    curved: Vec<Vec<(u32, u32)>>,
}

impl Variables {
    pub(super) fn new(graph: &Graph) -> Self {
        let mut used = vec![false; graph.blocks.len()];
        for &block in graph.kinds.iter().flat_map(|kind| &kind.blocks) {
            used[block as usize] = true;
        }
        let mut this = Self {
            places: Vec::with_capacity(used.len()),
            retractions: graph.retractions.clone(),
            sizes: Vec::new(),
            starts: vec![0],
            plain: Vec::new(),
            curved: vec![Vec::new(); graph.retractions.len()],
        };
        for (block, used) in graph.blocks.iter().zip(used) {
            let (start, size, manifold) = (block.start, block.size, block.manifold);
            let dimensions =
                manifold.map_or(size, |m| this.retractions[m as usize].dimensions as u32);
            let free = (used && !block.fixed).then_some(this.sizes.len() as u32);
            this.places.push(Place { start, size, manifold, free, used, fixed: block.fixed });
            if free.is_some() {
                let first = this.count() as u32;
                match manifold {
                    Some(manifold) => this.curved[manifold as usize].push((start, first)),
                    None => this.plain.extend((start..start + size).zip(first..)),
                }
                this.sizes.push(dimensions);
                this.starts.push(first + dimensions);
            }
        }
        this
    }

    /// The length of a step.
    pub(super) fn count(&self) -> usize {
        self.starts[self.sizes.len()] as usize
    }

    /// The parameter and the variable of each entry that moves by addition.
    pub(super) fn plain(&self) -> impl Iterator<Item = (usize, usize)> {
        self.plain.iter().map(|&(parameter, variable)| (parameter as usize, variable as usize))
    }

    /// The variable behind each number of a block's step, if the block is free.
    pub(super) fn of_block(&self, block: usize) -> impl Iterator<Item = Option<usize>> + use<> {
        let Place { size, manifold, free, .. } = self.places[block];
        let dimensions =
            manifold.map_or(size as usize, |m| self.retractions[m as usize].dimensions);
        let first = free.map(|free| self.starts[free as usize] as usize);
        (0..dimensions).map(move |k| Some(first? + k))
    }

    /// The parameter that a variable is, unless it is on a manifold.
    pub(super) fn parameter_of(&self, variable: usize) -> Option<usize> {
        let found = self.plain.binary_search_by_key(&variable, |&(_, own)| own as usize).ok()?;
        Some(self.plain[found].0 as usize)
    }

    /// The lower and the upper limit of each variable.
    pub(super) fn limits(&self, space: &ParameterSpace) -> [Vec<f64>; 2] {
        let [mut lower, mut upper] =
            [f64::NEG_INFINITY, f64::INFINITY].map(|end| vec![end; self.count()]);
        for (parameter, variable) in self.plain() {
            (lower[variable], upper[variable]) = (space.lower[parameter], space.upper[parameter]);
        }
        [lower, upper]
    }

    /// Visits each parameter of a free block, with that block's number and the parameter's
    /// derivatives by its step.
    pub(super) fn each_slope(&self, params: &[f64], mut visit: impl FnMut(usize, usize, &[f64])) {
        let mut unit = Vec::new();
        for place in self.places.iter().filter(|place| place.manifold.is_none()) {
            let Some(free) = place.free else { continue };
            unit.resize(place.size as usize, 0.0);
            for (k, parameter) in place.parameters().enumerate() {
                unit[k] = 1.0;
                visit(parameter, free as usize, &unit);
                unit[k] = 0.0;
            }
        }
        for (retraction, blocks) in self.retractions.iter().zip(&self.curved) {
            retraction.each_slope(blocks, params, |parameter, first, slopes| {
                visit(parameter, self.starts.partition_point(|&start| start < first), slopes);
            });
        }
    }

    /// The loop's vector at the start. On a manifold its entries begin at the size of the block,
    /// from which the loop judges rounding errors and small steps.
    pub(super) fn tally(&self, params: &[f64]) -> Vec<f64> {
        let mut tally = Vec::with_capacity(self.count());
        for place in &self.places {
            let values = &params[place.parameters()];
            match (place.free, place.manifold) {
                (None, _) => {}
                (Some(_), None) => tally.extend(values),
                (Some(free), Some(_)) => {
                    let size = values.iter().fold(0.0, |size, value| value.abs().max(size));
                    tally.resize(self.starts[free as usize + 1] as usize, size);
                }
            }
        }
        tally
    }

    /// Writes the free blocks' values after the loop's vector has gone `from` one value `to` another.
    pub(super) fn advance(&self, params: &[f64], from: &[f64], to: &[f64], moved: &mut [f64]) {
        for (parameter, variable) in self.plain() {
            moved[parameter] = to[variable];
        }
        for (retraction, blocks) in self.retractions.iter().zip(&self.curved) {
            retraction.apply(blocks, params, |variable| to[variable] - from[variable], moved);
        }
    }
}
