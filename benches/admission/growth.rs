//! How the work grows with each list and text in a pod. Times would mostly show the CPU's caches,
//! so valgrind counts the basic blocks that the server executes.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::setup::start_server;
use crate::support::run;
use crate::support::server::{Server, review};
use crate::support::shapes::SHAPES;

pub fn under_valgrind(rootfs: &Path) -> Command {
    let mut valgrind = Command::new("valgrind");
    valgrind
        .args(["-q", "--tool=callgrind", "--callgrind-out-file=/dev/null"])
        .arg(rootfs.join("op-injector"));
    valgrind
}

pub fn print(rootfs: &Path) {
    let counted_server = Server::start_from(under_valgrind(rootfs), &[]);
    let plain_server = start_server(rootfs, &[]);

    println!("| Ten times the | Up to | Mode | Pass | Blocks before | After | Factor |");
    println!("|---|---|---|---|---|---|---|");
    for shape in SHAPES {
        let name = shape.name;
        for mode in ["run", "isolated"] {
            let size = shape.largest;
            let pods = [size / 10, size].map(|size| shape.pod(mode, size));
            let growth = growth_columns(&counted_server, &pods);
            println!("| {name} | {size} | {mode} | 1 | {growth} |");

            // The second pass gets an injected pod, which must still be within the limits.
            let size = shape.largest / 2;
            let pods = [size / 10, size].map(|size| plain_server.admit(&shape.pod(mode, size)).pod);
            let growth = growth_columns(&counted_server, &pods);
            println!("| {name} | {size} | {mode} | 2 | {growth} |");
        }
    }
}

fn growth_columns(server: &Server, [small, large]: &[Value; 2]) -> String {
    let before = blocks_to_review(server, small);
    let after = blocks_to_review(server, large);
    format!("{before} | {after} | {:.1}", after / before)
}

fn blocks_to_review(server: &Server, pod: &Value) -> f64 {
    let before = blocks_so_far(server.process.id());
    let (status, _) = server.post("/inject", "application/json", review(pod).to_string());
    assert_eq!(status, 200);
    blocks_so_far(server.process.id()) - before
}

pub fn blocks_so_far(pid: u32) -> f64 {
    let pid = format!("--pid={pid}");
    let status = run(Command::new("vgdb").args([&pid, "status", "internal"]), "").ok();
    status
        .lines()
        .find_map(|line| line.strip_prefix("executed-bbs: ")?.parse().ok())
        .expect("callgrind's count")
}
