//! Collections of problems, each with its own check. The tests run them, and so does the benchmark
//! `outcomes`.

pub mod listed;
pub mod sound;
pub mod wild;

/// A curve of up to nine parameters as a graph of one block. Each row is x, y and sigma.
#[cfg(feature = "sparse")]
fn curve_graph(
    start: &[f64],
    bounds: &[[f64; 2]],
    rows: impl Iterator<Item = [f64; 3]>,
    loss: Option<(residua::Loss, f64)>,
    curve: impl FnOnce(residua::Expr, &[residua::Expr]) -> residua::Expr,
) -> residua::sparse::Graph {
    let mut graph = residua::sparse::Graph::new();
    let block = graph.block::<9>(std::array::from_fn(|j| start.get(j).copied().unwrap_or(0.0)));
    (start.len()..9).for_each(|j| _ = graph.bound(block, j, 0.0..=0.0));
    bounds.iter().enumerate().for_each(|(j, &[low, high])| _ = graph.bound(block, j, low..=high));
    let kind = graph.residuals(rows.map(|row| (block, row)), |b, [x, y, sigma]| {
        [(curve(x, &b[..start.len()]) - y) / sigma]
    });
    if let Some((loss, scale)) = loss {
        kind.loss(loss, scale);
    }
    graph
}
