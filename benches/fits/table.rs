//! The table of speed-ups over the fastest peer.

use std::fmt;

use crate::contest::{Case, Contest, Fallible, fastest_peer};

#[derive(Default)]
pub struct Table {
    rows: Vec<Row>,
    failures: Vec<String>,
}

struct Row {
    group: String,
    text: String,
    speed_up: Option<f64>,
}

impl Table {
    pub fn add(&mut self, case: &Case, contest: Fallible<Contest>) {
        let contest = match contest {
            Ok(contest) => contest,
            Err(error) => return self.failures.push(format!("{}: {error}", case.id())),
        };
        let (ours, peer) = (&contest[0], fastest_peer(&contest));
        let speed_up = peer.map(|peer| peer.seconds() / ours.seconds());
        let text = line([
            &case.name,
            &speed_up.map_or(String::new(), speed_up_text),
            &duration(ours.seconds()),
            &ours.note,
            &peer.map_or(String::new(), |peer| duration(peer.seconds())),
            &peer.map_or(String::new(), |peer| format!("{}: {}", peer.name, peer.note)),
        ]);
        self.rows.push(Row { group: case.group.clone(), text, speed_up });
    }

    pub fn has_failures(&self) -> bool {
        !self.failures.is_empty()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for rows in self.rows.chunk_by(|p, q| p.group == q.group) {
            writeln!(
                f,
                "\n{}",
                line([&rows[0].group, "speed-up", "residua", "", "best peer", ""])
            )?;
            rows.iter().try_for_each(|row| writeln!(f, "{}", row.text))?;
            let logs: Vec<f64> = rows.iter().filter_map(|row| row.speed_up).map(f64::ln).collect();
            if logs.len() > 1 {
                let mean = (logs.iter().sum::<f64>() / logs.len() as f64).exp();
                writeln!(f, "{}", line(["geometric mean", &speed_up_text(mean), "", "", "", ""]))?;
            }
        }
        self.failures.iter().try_for_each(|failure| writeln!(f, "\nFAILED {failure}"))
    }
}

fn line([name, speed_up, ours, our_note, peer, peer_note]: [&str; 6]) -> String {
    let line =
        format!("{name:<20} {speed_up:>8} {ours:>10}  {our_note:<36} {peer:>10}  {peer_note}");
    line.trim_end().into()
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{:.2} µs", seconds * 1e6),
        _ => format!("{:.2} ms", seconds * 1e3),
    }
}

fn speed_up_text(ratio: f64) -> String {
    match ratio {
        ..0.1 => format!("1/{:.0}", ratio.recip()),
        _ => format!("{ratio:.2}x"),
    }
}
