//! How the work grows with each list and text in a pod. Times would mostly show the CPU's caches, so valgrind counts the
//! basic blocks that the server executes.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::run;
use crate::support::server::{Server, review};
use crate::support::shapes::SHAPES;

pub fn print(rootfs: &Path) {
    let mut valgrind = Command::new("valgrind");
    valgrind
        .args(["-q", "--tool=callgrind", "--callgrind-out-file=/dev/null"])
        .arg(rootfs.join("op-injector"));
    let (counted, plain) = (Server::start_from(valgrind, &[]), crate::start(rootfs, &[]));
    println!(
        "| Ten times the | Up to | Mode | Pass | Blocks before | After | Factor |\n|---|---|---|---|---|---|---|"
    );
    for shape in SHAPES {
        for mode in ["run", "isolated"] {
            let first = [shape.largest / 10, shape.largest].map(|size| shape.pod(mode, size));
            // Halved, so that the injected pod is still within the limits.
            let second = [shape.largest / 20, shape.largest / 2]
                .map(|size| plain.admit(&shape.pod(mode, size)).pod);
            for (pass, pods) in [(1, first), (2, second)] {
                let [before, after] = pods.each_ref().map(|pod| work(&counted, pod));
                let (name, largest, factor) = (shape.name, shape.largest / pass, after / before);
                println!(
                    "| {name} | {largest} | {mode} | {pass} | {before} | {after} | {factor:.1} |"
                );
            }
        }
    }
}

fn work(server: &Server, pod: &Value) -> f64 {
    let before = blocks_so_far(server);
    assert_eq!(
        server
            .post("/inject", "application/json", review(pod).to_string())
            .0,
        200
    );
    blocks_so_far(server) - before
}

fn blocks_so_far(server: &Server) -> f64 {
    let pid = format!("--pid={}", server.process.id());
    let status = run(Command::new("vgdb").args([&pid, "status", "internal"]), "").ok();
    status
        .lines()
        .find_map(|line| line.strip_prefix("executed-bbs: ")?.parse().ok())
        .expect("callgrind's count")
}
