//! Decides, from the structure alone, how the normal equations are solved and in which order.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;

use super::lists::Lists;
use super::schur::LARGEST_ELIMINATED;
use super::term::Term;

/// The most entries that a factor may have: 2 GB.
pub(super) const LARGEST_FACTOR: usize = 250_000_000;

/// Conjugate gradients win once a factorisation costs this many multiplications for each entry of
/// the Jacobian's eliminated columns: the price of some sixty of their steps.
const ITERATIVE_BREAK_EVEN: f64 = 1_000.0;

/// How the linear system of each step is solved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinearSolver {
    /// Supernodal Cholesky factorisation of the whole system, in a fill-reducing order.
    Cholesky,
    /// Small blocks that share no residual, such as the points of a scene, are eliminated first,
    /// and what remains is factorised.
    Schur,
    /// Conjugate gradients on what remains after any elimination, preconditioned by its diagonal
    /// blocks. Its memory is linear in the problem's size.
    ConjugateGradients,
}

pub(super) struct Ordering {
    pub solver: LinearSolver,
    /// Whether most variables are in small blocks that share no residual.
    pub has_landmarks: bool,
    /// The blocks, in the order of elimination.
    pub blocks: Vec<u32>,
    /// How many of them are eliminated ahead of the others, which make up the *reduced* system.
    pub eliminated: usize,
    /// For each reduced block, the later ones that it meets in the reduced system, in order and
    /// counted from the first reduced block. `None` if the factor would not fit.
    pub below: Option<Lists<u32>>,
}

impl Ordering {
    pub(super) fn new(sizes: &[u32], terms: &[Term], wanted: Option<LinearSolver>) -> Self {
        let neighbours = neighbours(sizes.len(), terms);
        let mut is_eliminated = independent_set(sizes, &neighbours);
        let share = |side| -> usize {
            let chosen = sizes.iter().zip(&is_eliminated).filter(|(_, is)| **is == side);
            chosen.map(|(&size, _)| size as usize).sum()
        };
        // On a mesh about half of the blocks qualify, and minimum degree orders it better.
        let has_landmarks = share(true) >= 2 * share(false);
        let eliminates = match wanted {
            Some(LinearSolver::Cholesky) => false,
            Some(LinearSolver::Schur) => true,
            _ => has_landmarks,
        };
        if !eliminates {
            is_eliminated.fill(false);
        }
        let (mut blocks, reduced): (Vec<u32>, Vec<u32>) =
            (0..sizes.len() as u32).partition(|&block| is_eliminated[block as usize]);
        let eliminated = blocks.len();

        let plan = reduced_graph(&reduced, &is_eliminated, &neighbours, sizes)
            .map(|graph| FillReducing::new(&graph, reduced.iter().map(|&b| sizes[b as usize])))
            .filter(|plan| plan.entries <= LARGEST_FACTOR as f64);
        let coupling: f64 = (blocks.iter().map(|&block| block as usize))
            .flat_map(|a| neighbours[a].iter().map(move |&b| sizes[a] * sizes[b as usize]))
            .map(f64::from)
            .sum();
        let solver = wanted.unwrap_or(match &plan {
            Some(_) if eliminated == 0 => LinearSolver::Cholesky,
            Some(plan) if plan.work <= ITERATIVE_BREAK_EVEN * coupling => LinearSolver::Schur,
            _ => LinearSolver::ConjugateGradients,
        });
        match &plan {
            Some(plan) => blocks.extend(plan.order.iter().map(|&i| reduced[i])),
            None => blocks.extend(reduced),
        }
        Self { solver, has_landmarks, blocks, eliminated, below: plan.map(|plan| plan.below) }
    }
}

/// For each block, the others with which it shares a residual.
fn neighbours(blocks: usize, terms: &[Term]) -> Lists<u32> {
    let pairs = terms.iter().flat_map(|term| {
        term.pairs().flat_map(move |(a, b)| {
            let ends = (0..term.len()).map(move |i| (term.variables(i)[a], term.variables(i)[b]));
            ends.flat_map(|(a, b)| [(a as usize, b), (b as usize, a)])
        })
    });
    let repeated = Lists::collect(blocks, pairs);
    let mut seen_by = vec![usize::MAX; blocks];
    let mut distinct = Lists::new();
    for block in 0..blocks {
        for &other in &repeated[block] {
            if std::mem::replace(&mut seen_by[other as usize], block) != block {
                distinct.push(other);
            }
        }
        distinct.close();
    }
    distinct
}

/// Marks blocks of one small size, no two of which are neighbours. Those with few neighbours go
/// first, since eliminating a block joins all of its neighbours.
fn independent_set(sizes: &[u32], neighbours: &Lists<u32>) -> Vec<bool> {
    let count = |size| sizes.iter().filter(|&&other| other == size).count();
    let size = (1..=LARGEST_ELIMINATED as u32).max_by_key(|&size| count(size) * size as usize);
    let size = size.unwrap_or_default();
    // The rule by which minimum-degree orderings put off a dense row.
    let most = (10 * (sizes.len() - count(size)).isqrt()).max(64);
    let candidates = (0..sizes.len())
        .map(|block| (neighbours[block].len(), block))
        .filter(|&(degree, block)| sizes[block] == size && degree <= most);
    let mut chosen = vec![false; sizes.len()];
    for &block in Lists::collect(most + 1, candidates).items() {
        chosen[block] = neighbours[block].iter().all(|&other| !chosen[other as usize]);
    }
    chosen
}

/// For each of the `reduced` blocks, the earlier ones that it meets directly or through an
/// eliminated block. `None` if these alone are too many for a factor.
fn reduced_graph(
    reduced: &[u32],
    is_eliminated: &[bool],
    neighbours: &Lists<u32>,
    sizes: &[u32],
) -> Option<Lists<usize>> {
    let mut place = vec![usize::MAX; sizes.len()];
    let mut seen_by = vec![usize::MAX; sizes.len()];
    let (mut graph, mut entries) = (Lists::new(), 0);
    for (i, &block) in reduced.iter().enumerate() {
        for near in &neighbours[block as usize] {
            let met = match is_eliminated[*near as usize] {
                true => &neighbours[*near as usize],
                false => std::slice::from_ref(near),
            };
            for other in met.iter().map(|&other| other as usize) {
                if std::mem::replace(&mut seen_by[other], i) != i && place[other] < i {
                    graph.push(place[other]);
                    entries += sizes[other] as usize * sizes[block as usize] as usize;
                }
            }
        }
        graph.close();
        graph[i].sort_unstable();
        place[block as usize] = i;
        if entries > LARGEST_FACTOR {
            return None;
        }
    }
    Some(graph)
}

/// An order of the reduced blocks, and estimates of what factorising in it takes.
struct FillReducing {
    order: Vec<usize>,
    below: Lists<u32>,
    entries: f64,
    /// Multiplications.
    work: f64,
}

impl FillReducing {
    /// Orders whole blocks by approximate minimum degree, which keeps each of them together.
    fn new(graph: &Lists<usize>, sizes: impl Iterator<Item = u32>) -> Self {
        let n = graph.len();
        let upper = SymbolicSparseColMatRef::new_checked(n, n, graph.bounds(), None, graph.items());
        let (mut order, mut place) = (vec![0; n], vec![0; n]);
        let mut memory = MemBuffer::new(amd::order_scratch::<usize>(n, graph.items().len()));
        let stack = MemStack::new(&mut memory);
        let count = amd::order(&mut order, &mut place, upper, Default::default(), stack)
            .expect("a graph that is in memory can be indexed by usize");

        let edges = graph.pairs().map(|(a, b)| (place[a], place[b]));
        let mut below = Lists::collect(n, edges.map(|(a, b)| (a.min(b), a.max(b) as u32)));
        (0..n).for_each(|block| below[block].sort_unstable());
        let size = sizes.map(f64::from).sum::<f64>() / n.max(1) as f64;
        Self {
            order,
            below,
            entries: (count.n_div + n as f64) * size.powi(2),
            work: count.n_mult_subs_ldl * size.powi(3),
        }
    }
}
