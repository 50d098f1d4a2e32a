//! A line on the terminal that says what is going on, once work has taken over a second.

use std::io::{IsTerminal, stderr};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// Clears its line when dropped.
pub struct Progress {
    bar: ProgressBar,
    /// Dropping the sender ends the thread.
    ticker: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    pub fn start() -> Self {
        let bar = ProgressBar::hidden();
        let ticker = stderr().is_terminal().then(|| {
            let (sender, receiver) = mpsc::channel();
            let bar = bar.clone();
            let still_working =
                move |time| receiver.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            let show = move || {
                if still_working(PATIENCE) {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    while still_working(TICK) {
                        bar.tick();
                    }
                }
            };
            (sender, thread::spawn(show))
        });
        Self { bar, ticker }
    }

    /// Begins a stage. In its `description`, `{human_pos}` stands for the count of [`Self::reach`].
    pub fn stage(&self, description: &str) {
        let template = format!("{{spinner}} {description} [{{elapsed}}]");
        self.bar
            .set_style(ProgressStyle::with_template(&template).expect("templates are constants"));
        self.bar.set_position(0);
    }

    /// Begins a stage that ends when [`Self::advance`] has been called `count` times.
    pub fn counted_stage(&self, description: &str, count: usize) {
        self.bar.set_length(count as u64);
        self.stage(&format!("{description} {{bar:30}} {{pos}}/{{len}}"));
    }

    pub fn reach(&self, count: usize) {
        self.bar.set_position(count as u64);
    }

    /// Prints notes above the line.
    pub fn tell(&self, notes: &[String]) {
        self.bar.suspend(|| notes.iter().for_each(|note| crate::tell("note", note)));
    }

    pub fn advance(&self) {
        self.bar.inc(1);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.ticker.take() {
            drop(sender);
            // If drawing failed, there is nothing to clear.
            thread.join().ok();
        }
        self.bar.finish_and_clear();
    }
}
