//! Finds starting values for the shared parameters.

use super::Set;
use crate::local::Weights;
use crate::model::ModelData;
use crate::setup::Curve;
use crate::statistics::Fit;

/// The most data sets that propose a start for the shared parameters, and that judge the proposals.
const JURY: usize = 8;

/// Some sets are fitted alone, and as one. Of their values and the user's start, those that
/// suit those sets best together win. An average could fall between two equivalent minima.
pub(super) fn shared_start(sets: &[Set], limits: &[[f64; 2]]) -> Vec<f64> {
    let admitted = |values: &dyn Fn(usize) -> f64| -> Vec<f64> {
        limits.iter().enumerate().map(|(k, &[low, high])| values(k).clamp(low, high)).collect()
    };
    let given = |k: usize| {
        let mut starts = sets.iter().map(|set| set.checked.plan.values[set.shared[k]]);
        starts.find(|start| !start.is_nan())
    };
    let plain = admitted(&|k| given(k).unwrap_or(1.0));
    if sets[0].checked.is_local && (0..limits.len()).all(|k| given(k).is_some()) {
        return plain;
    }
    let mut jury: Vec<&Set> = sets.iter().step_by(sets.len().div_ceil(JURY)).collect();
    let longest = sets.iter().max_by_key(|set| set.checked.observations.rows);
    jury.extend(longest.filter(|&longest| !jury.iter().any(|&set| std::ptr::eq(set, longest))));

    let proposals = jury.iter().filter_map(|set| {
        let alone = set.setup.solve().ok()?;
        Some(admitted(&|k| alone.params()[set.shared[k]]))
    });
    let together = solve_together(&jury).map(|fit| admitted(&|k| fit.params()[jury[0].shared[k]]));
    let cost = |shared: &[f64]| -> f64 {
        let own = |set: &&Set| match set.solve_at(shared) {
            Ok(fit) => fit.rss(),
            Err(error) => error.best().map_or(f64::INFINITY, |best| best.rss),
        };
        jury.iter().map(own).sum()
    };
    let judged = std::iter::once(plain.clone())
        .chain(proposals)
        .chain(together)
        .map(|shared| (cost(&shared), shared));
    judged.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(plain, |(_, shared)| shared)
}

/// One curve through the rows of all sets that have the first one's model. It gives a start where
/// each set is too short to.
fn solve_together(sets: &[&Set]) -> Option<Fit> {
    let first = &sets[0].setup.kind;
    let alike = sets.iter().filter(|set| std::ptr::eq(set.setup.kind.graph().0, first.graph().0));
    let (mut x, mut y, mut weights) = (vec![Vec::new(); first.x.len()], Vec::new(), Vec::new());
    for set in alike {
        x.iter_mut().zip(&set.setup.kind.x).for_each(|(all, own)| all.extend_from_slice(own));
        y.extend_from_slice(set.setup.kind.y);
        weights.extend(set.roots.iter().map(|root| root * root));
    }
    let data = ModelData { model: first.model, x: x.iter().map(Vec::as_slice).collect(), y: &y };
    sets[0].setup.vary(data, Some(Weights::Precision(weights.into()))).solve().ok()
}
