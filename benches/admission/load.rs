//! Drives a server with h2load, and reads the server's cost from `/proc`.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::run;

const CONNECTIONS: u32 = 32;

/// The result of one round of measuring.
pub struct Figures {
    /// The server's CPU time for each request.
    pub cpu_micros: f64,
    pub per_second: f64,
    pub p50_micros: f64,
    pub p99_micros: f64,
}

/// What h2load has recorded in one run.
pub struct LoadReport {
    summary: String,
    pub requests: Vec<LoggedRequest>,
}

pub struct LoggedRequest {
    pub status: u16,
    micros: f64,
}

impl LoadReport {
    #[track_caller]
    pub fn assert_all_answered(&self, count: u32) {
        let answered = self.requests.iter().filter(|request| request.status == 200);
        assert_eq!(answered.count(), count as usize, "{}", self.summary);
    }

    /// The summary has a line such as `finished in 4.2s, 14000.00 req/s, 20.1MB/s`.
    fn per_second(&self) -> Option<f64> {
        let (before, _) = self.summary.split_once(" req/s")?;
        before.rsplit(' ').next()?.parse().ok()
    }
}

/// Sends `body` to the webhook `inject`. `requests` is the total over all connections.
pub fn send(address: &str, body: &str, connections: u32, requests: u32) -> LoadReport {
    let folder = tempfile::tempdir().expect("a scratch folder");
    let body_file = folder.path().join("body");
    let log_file = folder.path().join("log");
    fs::write(&body_file, body).expect("room for the body");
    let mut h2load = Command::new("h2load");
    h2load
        .args(["--h1", "-N30", "-H", "content-type: application/json"])
        .args([format!("-c{connections}"), format!("-n{requests}")])
        .arg("-d")
        .arg(body_file)
        .arg("--log-file")
        .arg(&log_file)
        .arg(format!("https://{address}/inject?timeout=10s"));
    let summary = run(&mut h2load, "").ok();
    let log = fs::read_to_string(log_file).expect("h2load's log");
    LoadReport {
        summary,
        requests: log.lines().filter_map(parse_log_line).collect(),
    }
}

/// A line has a request's start, status and duration. A request that got no answer gives `None`.
fn parse_log_line(line: &str) -> Option<LoggedRequest> {
    let mut columns = line.split('\t').skip(1);
    Some(LoggedRequest {
        status: columns.next()?.parse().ok()?,
        micros: columns.next()?.parse().ok()?,
    })
}

pub fn measure(pid: u32, address: &str, body: &str, requests: u32) -> Figures {
    let cpu_before = process_cpu_micros(pid);
    let report = send(address, body, CONNECTIONS, requests);
    let cpu_micros = process_cpu_micros(pid) - cpu_before;
    assert!(cpu_micros > 0.0, "the kernel reports no CPU time");
    report.assert_all_answered(requests);

    let mut times: Vec<f64> = report.requests.iter().map(|each| each.micros).collect();
    times.sort_by(f64::total_cmp);
    Figures {
        cpu_micros: cpu_micros / f64::from(requests),
        per_second: report.per_second().expect("h2load reports req/s"),
        p50_micros: times[times.len() / 2],
        p99_micros: times[times.len() * 99 / 100],
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The user and system time of all the process's threads.
fn process_cpu_micros(pid: u32) -> f64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).expect("the server runs");
    let nanos: f64 = threads
        .flatten()
        .filter_map(|thread| thread_cpu_nanos(&thread.path()))
        .sum();
    nanos / 1000.0
}

/// Returns `None` if the thread has just ended.
fn thread_cpu_nanos(thread: &Path) -> Option<f64> {
    let statistics = fs::read_to_string(thread.join("schedstat")).ok()?;
    statistics.split(' ').next()?.parse().ok()
}
