//! Runs independent jobs, on several threads where there are any.

/// The threads that may be used.
pub(super) fn count() -> usize {
    #[cfg(feature = "rayon")]
    return rayon::current_num_threads();
    #[cfg(not(feature = "rayon"))]
    1
}

/// The results of the jobs, in order. Jobs that run on one thread in a row share a `scratch`.
/// Jobs that are `light` in all are not worth waking a thread.
pub(super) fn map<J: Send, S, R: Send>(
    jobs: Vec<J>,
    light: bool,
    scratch: impl Fn() -> S + Send + Sync,
    run: impl Fn(&mut S, J) -> R + Send + Sync,
) -> Vec<R> {
    if !light && jobs.len() > 1 && count() > 1 {
        #[cfg(feature = "rayon")]
        {
            use rayon::prelude::*;
            return jobs.into_par_iter().map_init(scratch, run).collect();
        }
    }
    let mut scratch = scratch();
    jobs.into_iter().map(|job| run(&mut scratch, job)).collect()
}

/// All threads, as faer asks for them.
pub(super) fn for_faer() -> faer::Par {
    match count() {
        #[cfg(feature = "rayon")]
        threads @ 2.. => faer::Par::rayon(threads),
        _ => faer::Par::Seq,
    }
}

/// Whether a piece of work may use more than the calling thread.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Threads {
    One,
    All,
}
