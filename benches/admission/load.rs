//! Drives a server with h2load, and reads its cost from `/proc`.

use std::fs;
use std::process::Command;

use crate::support::run;

pub const CONNECTIONS: u32 = 32;

pub struct Figures {
    pub cpu_micros: f64,
    pub per_second: f64,
    pub p50_micros: f64,
    pub p99_micros: f64,
}

/// Time on a CPU, user and system, of all the process's threads.
fn cpu_micros(pid: u32) -> f64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))
        .expect("the server runs")
        .flatten();
    let nanos = threads.filter_map(|thread| {
        fs::read_to_string(thread.path().join("schedstat"))
            .ok()?
            .split(' ')
            .next()?
            .parse::<f64>()
            .ok()
    });
    nanos.sum::<f64>() / 1000.0
}

/// h2load's report, and each request's status and time in microseconds.
pub fn send(
    address: &str,
    body: &str,
    connections: u32,
    requests: u32,
) -> (String, Vec<(u16, f64)>) {
    let folder = tempfile::tempdir().expect("a scratch folder");
    let (data, log) = (folder.path().join("body"), folder.path().join("log"));
    fs::write(&data, body).expect("room for the body");
    let mut h2load = Command::new("h2load");
    h2load.args([
        "--h1",
        "-H",
        "content-type: application/json",
        &format!("-c{connections}"),
        &format!("-n{requests}"),
        "-N30",
    ]);
    h2load
        .arg("-d")
        .arg(data)
        .arg("--log-file")
        .arg(&log)
        .arg(format!("https://{address}/inject?timeout=10s"));
    let report = run(&mut h2load, "").ok();
    let row = |line: &str| {
        line.split('\t')
            .nth(1)?
            .parse()
            .ok()
            .zip(line.split('\t').nth(2)?.parse().ok())
    };
    (
        report,
        fs::read_to_string(log)
            .expect("h2load's log")
            .lines()
            .filter_map(row)
            .collect(),
    )
}

pub fn measure(pid: u32, address: &str, body: &str, requests: u32) -> Figures {
    let before = cpu_micros(pid);
    let (report, mut rows) = send(address, body, CONNECTIONS, requests);
    let cpu_micros = (cpu_micros(pid) - before) / f64::from(requests);
    assert_eq!(
        rows.iter().filter(|(status, _)| *status == 200).count(),
        requests as usize,
        "{report}"
    );
    rows.sort_by(|a, b| a.1.total_cmp(&b.1));
    let per_second = report
        .split(" req/s")
        .next()
        .and_then(|text| text.rsplit(' ').next()?.parse().ok())
        .expect("h2load reports req/s");
    Figures {
        cpu_micros,
        per_second,
        p50_micros: rows[rows.len() / 2].1,
        p99_micros: rows[rows.len() * 99 / 100].1,
    }
}
