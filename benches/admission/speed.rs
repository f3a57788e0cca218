//! What a review costs, beside the floor: a server on the same stack that does no work.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::load::{self, Figures, median};
use crate::reviews;
use crate::setup::{assert_injected, start_server};
use crate::support::mock::Mock;
use crate::support::peak_megabytes;
use crate::support::registry::Store;
use crate::support::server::Server;

/// The budget of a typical review: its CPU time as a multiple of the floor's, and the peak memory.
const MAX_TIMES_THE_FLOOR: f64 = 6.0;
const MAX_PEAK_MEGABYTES: f64 = 20.0;

const ROUNDS: usize = 7;
const REQUESTS_PER_ROUND: u32 = 60_000;

/// A kind of review that is measured.
struct Case {
    name: &'static str,
    review: Value,
    requests_per_round: u32,
    has_budget: bool,
}

fn cases(registry: &Mock) -> [Case; 4] {
    [
        Case {
            name: "typical",
            review: reviews::typical(),
            requests_per_round: REQUESTS_PER_ROUND,
            has_budget: true,
        },
        Case {
            name: "cached entrypoint",
            review: reviews::without_command(&format!("{}/app:1", registry.host)),
            requests_per_round: REQUESTS_PER_ROUND,
            has_budget: true,
        },
        Case {
            name: "mode isolated",
            review: reviews::with_setting(reviews::typical(), "mode", "isolated"),
            requests_per_round: REQUESTS_PER_ROUND,
            has_budget: false,
        },
        Case {
            name: "large",
            review: reviews::sized(10, 50, 20),
            requests_per_round: 4000,
            has_budget: false,
        },
    ]
}

/// The floor's process, which is killed when it is dropped.
struct Floor {
    process: Child,
    address: String,
}

impl Floor {
    fn start(program: &Path) -> Self {
        let spawned = Command::new(program).stdout(Stdio::piped()).spawn();
        let mut process = spawned.expect("the floor starts");
        let output = BufReader::new(process.stdout.take().expect("the output is piped"));
        let first_line = output.lines().next().and_then(Result::ok);
        Self {
            process,
            address: first_line.expect("the floor prints its address"),
        }
    }
}

impl Drop for Floor {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// One case on one running server, with the figures of each round so far.
struct Measurement {
    case: Case,
    pid: u32,
    address: String,
    rounds: Vec<Figures>,
}

impl Measurement {
    fn new(case: Case, process: &Child, address: &str) -> Self {
        Self {
            case,
            pid: process.id(),
            address: address.into(),
            rounds: Vec::new(),
        }
    }

    fn run_round(&mut self) {
        let body = self.case.review.to_string();
        let figures = load::measure(self.pid, &self.address, &body, self.case.requests_per_round);
        self.rounds.push(figures);
    }

    fn median_of(&self, figure: fn(&Figures) -> f64) -> f64 {
        median(self.rounds.iter().map(figure).collect())
    }

    /// Each round is compared with the floor's round of the same turn.
    fn times_the_floor(&self, floor: &Self) -> f64 {
        let pairs = self.rounds.iter().zip(&floor.rounds);
        let ratios = pairs.map(|(own, floor)| own.cpu_micros / floor.cpu_micros);
        median(ratios.collect())
    }

    fn print_row(&self, floor: &Self) {
        println!(
            "| {} | {} | {:.1} | {:.2} | {:.0} | {:.2} | {:.2} | {:.1} |",
            self.case.name,
            self.case.review.to_string().len(),
            self.median_of(|round| round.cpu_micros),
            self.times_the_floor(floor),
            self.median_of(|round| round.per_second),
            self.median_of(|round| round.p50_micros) / 1000.0,
            self.median_of(|round| round.p99_micros) / 1000.0,
            peak_megabytes(self.pid),
        );
    }

    fn is_within_budget(&self, floor: &Self) -> bool {
        self.times_the_floor(floor) <= MAX_TIMES_THE_FLOOR
            && peak_megabytes(self.pid) <= MAX_PEAK_MEGABYTES
    }
}

/// Prints the table, and returns a sentence for each case that is over its budget.
pub fn print(rootfs: &Path, floor_program: &Path) -> Vec<String> {
    let store = Store::default();
    store.tag("1", "/app");
    let registry = Mock::start("127.0.0.1", None, move |request| store.serve(request));
    let insecure = format!("--insecure-registry={}", registry.host);
    let allowed = format!("--allowed-registry={}", registry.host);

    let floor_server = Floor::start(floor_program);
    let floor_case = Case {
        name: "floor",
        review: reviews::typical(),
        requests_per_round: REQUESTS_PER_ROUND,
        has_budget: false,
    };
    let mut floor = Measurement::new(floor_case, &floor_server.process, &floor_server.address);
    // Each case has a server of its own, so that the peak memory is that case's.
    let mut servers: Vec<Server> = Vec::new();
    let mut measurements = Vec::new();
    for case in cases(&registry) {
        let server = start_server(rootfs, &[&insecure, &allowed]);
        assert_injected(&server, &case.review);
        measurements.push(Measurement::new(case, &server.process, &server.address));
        servers.push(server);
    }

    // The servers take turns, so that all meet the same noise.
    for _ in 0..ROUNDS {
        floor.run_round();
        for measurement in &mut measurements {
            measurement.run_round();
        }
    }

    println!("| Review | Bytes | CPU µs | × floor | Reviews/s | p50 ms | p99 ms | Peak MB |");
    println!("|---|---|---|---|---|---|---|---|");
    floor.print_row(&floor);
    let mut over_budget = Vec::new();
    for measurement in &measurements {
        measurement.print_row(&floor);
        if measurement.case.has_budget && !measurement.is_within_budget(&floor) {
            over_budget.push(format!(
                "\"{}\" is over the budget of {MAX_TIMES_THE_FLOOR} times the floor and \
                 {MAX_PEAK_MEGABYTES} MB",
                measurement.case.name
            ));
        }
    }
    drop(servers);
    over_budget
}
