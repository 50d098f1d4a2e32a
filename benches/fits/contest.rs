//! One job done by residua and by its peers, and the two ways of timing it.

use std::cell::Cell;
use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};

pub type Fallible<T> = Result<T, Box<dyn Error>>;

/// One way of doing the job.
pub struct Entrant {
    pub name: &'static str,
    /// What it achieves and how, such as digits and evaluations.
    pub note: String,
    work: Box<dyn Fn()>,
    /// The jobs that one call of `work` does.
    jobs: usize,
    /// The least time so far for one call. Noise only ever adds to a time.
    best: Cell<f64>,
}

impl Entrant {
    pub fn new<T>(name: &'static str, note: String, work: impl Fn() -> T + 'static) -> Self {
        let work = Box::new(move || drop(black_box(work())));
        Self { name, note, work, jobs: 1, best: f64::INFINITY.into() }
    }

    pub fn doing(self, jobs: usize) -> Self {
        Self { jobs, ..self }
    }

    /// The time for one job.
    pub fn seconds(&self) -> f64 {
        self.best.get() / self.jobs as f64
    }

    fn time(&self, repeats: u64) -> Duration {
        let began = Instant::now();
        (0..repeats).for_each(|_| (self.work)());
        let elapsed = began.elapsed();
        self.best.set(self.best.get().min(elapsed.as_secs_f64() / repeats as f64));
        elapsed
    }
}

/// residua first, and then its peers, if it has any.
pub type Contest = Vec<Entrant>;

/// A contest that is set up only when it is run, as its data may be large.
pub struct Case {
    pub group: String,
    pub name: String,
    set_up: Box<dyn Fn() -> Fallible<Contest>>,
}

impl Case {
    pub fn new(
        group: impl Into<String>,
        name: impl Into<String>,
        set_up: impl Fn() -> Fallible<Contest> + 'static,
    ) -> Self {
        Self { group: group.into(), name: name.into(), set_up: Box::new(set_up) }
    }

    pub fn id(&self) -> String {
        format!("{}/{}", self.group, self.name)
    }

    /// Times the entrants in turns, so that a drift in the machine's speed favours none.
    pub fn time_quickly(&self) -> Fallible<Contest> {
        const TURN: f64 = 1e-3;
        const TOTAL: Duration = Duration::from_millis(100);
        let contest = (self.set_up)()?;
        let began = Instant::now();
        for round in 0.. {
            if round >= 2 && began.elapsed() > TOTAL {
                break;
            }
            let hopeless =
                fastest_peer(&contest).map_or(f64::INFINITY, |peer| 1.5 * peer.seconds());
            for (place, entrant) in contest.iter().enumerate() {
                // Only a long job is timed well enough by its first run to be dropped for it.
                let known = round > 1 || (round == 1 && entrant.best.get() > 10.0 * TURN);
                if !(place > 0 && known && entrant.seconds() > hopeless) {
                    entrant.time((TURN / entrant.best.get()).max(1.0) as u64);
                }
            }
        }
        Ok(contest)
    }

    /// Has Criterion time residua and the peer that a quick trial finds fastest.
    pub fn time_with(&self, criterion: &mut Criterion) -> Fallible<Contest> {
        let contest = self.time_quickly()?;
        let mut group = criterion.benchmark_group(self.id());
        group.sampling_mode(SamplingMode::Flat);
        for (name, entrant) in [("residua", contest.first()), ("peer", fastest_peer(&contest))] {
            if let Some(entrant) = entrant {
                group.bench_function(name, |bencher| {
                    bencher.iter_custom(|n| entrant.time(n) / entrant.jobs as u32)
                });
            }
        }
        group.finish();
        Ok(contest)
    }
}

pub fn fastest_peer(contest: &[Entrant]) -> Option<&Entrant> {
    contest.iter().skip(1).min_by(|p, q| p.seconds().total_cmp(&q.seconds()))
}
