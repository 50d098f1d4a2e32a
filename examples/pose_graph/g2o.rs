//! Reads a g2o file.

use std::array::from_fn;
use std::collections::{BTreeMap, VecDeque};
use std::error::Error;

use residua::nalgebra::{DMatrix, Isometry2, Isometry3, Quaternion, UnitQuaternion};
use residua::sparse::{Manifold, Se2, Se3};

#[derive(Default)]
pub struct Poses<const N: usize, const D: usize> {
    pub starts: BTreeMap<u64, [f64; N]>,
    /// The poses that `FIX` lines hold.
    pub fixed: Vec<u64>,
    /// The ids of two poses, the second as measured from the first, and the upper triangle U, by
    /// rows, for which UᵀU is the measurement's information matrix.
    pub edges: Vec<([u64; 2], [f64; D])>,
}

pub enum File {
    Planar(Poses<3, 9>),
    Spatial(Poses<7, 28>),
}

impl File {
    pub fn read(path: &str) -> Result<Self, Box<dyn Error>> {
        let bytes = std::fs::read(path)?;
        let text = String::from_utf8_lossy(&bytes);
        let (mut planar, mut spatial) = (Poses::default(), Poses::default());
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            let words: Vec<&str> =
                line.split_whitespace().take_while(|w| !w.starts_with('#')).collect();
            match words.split_first() {
                Some((&"VERTEX_SE2", rest)) => planar.vertex(rest),
                Some((&"EDGE_SE2", rest)) => planar.edge(Se2, rest),
                Some((&"VERTEX_SE3:QUAT", rest)) => spatial.vertex(rest),
                Some((&"EDGE_SE3:QUAT", rest)) => spatial.edge(Se3, rest),
                Some((&"FIX", ids)) => planar.fix(ids).and(spatial.fix(ids)),
                None => Ok(()),
                Some((tag, _)) => Err(format!("{tag:.40?} is not a pose or an edge between poses")),
            }
            .map_err(|error| format!("line {number}: {error}"))?;
        }
        match (planar.edges.is_empty(), spatial.edges.is_empty()) {
            (false, true) => Ok(Self::Planar(planar.completed([0.0; 3], follow_planar)?)),
            (true, false) => Ok(Self::Spatial(spatial.completed(ORIGIN, follow_spatial)?)),
            (true, true) => Err("there are no edges".into()),
            (false, false) => Err("there are edges in both two and three dimensions".into()),
        }
    }
}

/// A line's `K` ids and `N` numbers.
fn parse<const K: usize, const N: usize>(words: &[&str]) -> Result<([u64; K], [f64; N]), String> {
    if words.len() != K + N {
        return Err(format!("{} numbers are needed, not {}", K + N, words.len()));
    }
    let (mut ids, mut numbers) = ([0; K], [0.0; N]);
    for (id, word) in ids.iter_mut().zip(words) {
        *id = word.parse().map_err(|_| format!("`{word}` is not an id"))?;
    }
    for (number, word) in numbers.iter_mut().zip(&words[K..]) {
        let parsed = word.parse().ok().filter(|number: &f64| number.is_finite());
        *number = parsed.ok_or_else(|| format!("`{word}` is not a finite number"))?;
    }
    Ok((ids, numbers))
}

/// The pose that a motion leads to from another, or, if `backward`, the one that it comes from.
type Follow<const N: usize> = fn(pose: [f64; N], motion: [f64; N], backward: bool) -> [f64; N];

impl<const N: usize, const D: usize> Poses<N, D> {
    fn vertex(&mut self, words: &[&str]) -> Result<(), String> {
        let ([id], pose) = parse(words)?;
        match self.starts.insert(id, pose) {
            Some(_) => Err(format!("pose {id} is given twice")),
            None => Ok(()),
        }
    }

    fn fix(&mut self, words: &[&str]) -> Result<(), String> {
        for word in words {
            self.fixed.extend(parse::<1, 0>(&[word])?.0);
        }
        Ok(())
    }

    fn edge<const T: usize>(
        &mut self,
        space: impl Manifold<N, T>,
        words: &[&str],
    ) -> Result<(), String> {
        let (ends, mut data) = parse::<2, D>(words)?;
        let motion = space.project(from_fn(|k| data[k]));
        data[..N].copy_from_slice(&motion);

        let places = || (0..T).flat_map(|row| (row..T).map(move |column| (column, row)));
        let mut information = DMatrix::zeros(T, T);
        places().zip(&data[N..]).for_each(|(place, &value)| information[place] = value);
        // An edge may say nothing of some coordinates, such as the turn. Their rows stay zero.
        let silent: Vec<_> = (0..T).filter(|&k| information[(k, k)] == 0.0).collect();
        silent.iter().for_each(|&k| information[(k, k)] = f64::MIN_POSITIVE);
        let factor = information.cholesky();
        let mut root = factor.ok_or("the information matrix is not positive definite")?.unpack();
        silent.iter().for_each(|&k| root[(k, k)] = 0.0);
        places().zip(&mut data[N..]).for_each(|(place, value)| *value = root[place]);
        self.edges.push((ends, data));
        Ok(())
    }

    /// Gives each pose that has no start one, by following edges: odometry before loop closures.
    pub fn completed(mut self, origin: [f64; N], follow: Follow<N>) -> Result<Self, String> {
        let mut touching: BTreeMap<u64, Vec<_>> = BTreeMap::new();
        for ([a, b], data) in &self.edges {
            touching.entry(*a).or_default().push((*b, data, false));
            touching.entry(*b).or_default().push((*a, data, true));
        }
        if self.starts.is_empty() {
            self.starts.extend(touching.keys().next().map(|&first| (first, origin)));
        }
        let mut queue: VecDeque<_> = self.starts.iter().map(|(&id, &pose)| (id, pose)).collect();
        while let Some((id, pose)) = queue.pop_front() {
            let pose = *self.starts.entry(id).or_insert(pose);
            for (other, data, backward) in touching.remove(&id).unwrap_or_default() {
                let reached = (other, follow(pose, from_fn(|k| data[k]), backward));
                match id.abs_diff(other) {
                    1 => queue.push_front(reached),
                    _ => queue.push_back(reached),
                }
            }
        }
        if let Some(id) = self.fixed.iter().find(|id| !self.starts.contains_key(id)) {
            return Err(format!("pose {id} is fixed, but there is no such pose"));
        }
        match touching.keys().next() {
            Some(id) => Err(format!("pose {id} has no start, and no edges lead to one that has")),
            None => Ok(self),
        }
    }
}

pub fn follow_planar(pose: [f64; 3], motion: [f64; 3], backward: bool) -> [f64; 3] {
    let [pose, motion] = [pose, motion].map(|[x, y, angle]| Isometry2::new([x, y].into(), angle));
    let end = pose * if backward { motion.inverse() } else { motion };
    [end.translation.x, end.translation.y, end.rotation.angle()]
}

const ORIGIN: [f64; 7] = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0];

fn follow_spatial(pose: [f64; 7], motion: [f64; 7], backward: bool) -> [f64; 7] {
    let [pose, motion] = [pose, motion].map(|[x, y, z, i, j, k, w]| {
        let rotation = UnitQuaternion::from_quaternion(Quaternion::new(w, i, j, k));
        Isometry3::from_parts([x, y, z].into(), rotation)
    });
    let end = pose * if backward { motion.inverse() } else { motion };
    from_fn(|k| if k < 3 { end.translation.vector[k] } else { end.rotation[k - 3] })
}
