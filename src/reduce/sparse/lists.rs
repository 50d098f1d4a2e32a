//! Many short lists in one allocation.

use std::ops::{Index, IndexMut, Range};

#[derive(Clone, Debug)]
pub(crate) struct Lists<T> {
    bounds: Vec<usize>,
    items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    pub(super) fn new() -> Self {
        Self { bounds: vec![0], items: Vec::new() }
    }

    /// Sorts `(list, item)` pairs into `count` lists by counting. Items keep their order.
    pub(super) fn collect(count: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let mut bounds = vec![0; count + 1];
        pairs.clone().for_each(|(list, _)| bounds[list + 1] += 1);
        let mut total = 0;
        for bound in &mut bounds {
            total += std::mem::replace(bound, total);
        }
        let mut items = vec![T::default(); total];
        pairs.for_each(|(list, item)| {
            items[bounds[list + 1]] = item;
            bounds[list + 1] += 1;
        });
        Self { bounds, items }
    }

    /// Adds to the list that is still open.
    pub(super) fn push(&mut self, item: T) {
        self.items.push(item);
    }

    /// Ends the open list.
    pub(super) fn close(&mut self) {
        self.bounds.push(self.items.len());
    }

    pub(super) fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub(super) fn bounds(&self) -> &[usize] {
        &self.bounds
    }

    pub(super) fn items(&self) -> &[T] {
        &self.items
    }

    /// Where a list is among the [`items`](Self::items).
    #[inline]
    pub(super) fn range(&self, list: usize) -> Range<usize> {
        self.bounds[list]..self.bounds[list + 1]
    }

    /// Every item, with the number of its list.
    pub(super) fn pairs(&self) -> impl Iterator<Item = (usize, T)> + Clone {
        (0..self.len()).flat_map(|list| self[list].iter().map(move |&item| (list, item)))
    }
}

impl<T: Copy + Default> Index<usize> for Lists<T> {
    type Output = [T];

    #[inline]
    fn index(&self, list: usize) -> &[T] {
        &self.items[self.range(list)]
    }
}

impl<T: Copy + Default> IndexMut<usize> for Lists<T> {
    fn index_mut(&mut self, list: usize) -> &mut [T] {
        let range = self.range(list);
        &mut self.items[range]
    }
}
