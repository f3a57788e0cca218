//! The server's peak memory while clients press on its limits.

use std::path::Path;

use serde_json::{Value, json};

use crate::setup::{assert_injected, start_server};
use crate::support::server::refusals;
use crate::support::{peak_megabytes, raw, shapes, until};
use crate::{load, reviews};

const MAX_BODY_BYTES: usize = 8 << 20;

pub fn print(rootfs: &Path) {
    let mut wide = reviews::typical();
    wide["request"]["object"]["spec"]["containers"] = vec![json!({}); 120_000].into();
    let mut composed = reviews::with_setting(reviews::typical(), "mode", "isolated");
    composed["request"]["object"]["spec"]["containers"][0]["args"] =
        ["$(DB_PASSWORD)".repeat(590_000)].into();

    send_largest_bodies(rootfs, "a padded pod", &reviews::typical());
    send_largest_bodies(rootfs, "120,000 containers", &wide);
    send_largest_bodies(rootfs, "590,000 uses of a secret", &composed);
    leave_answers_unread(rootfs);
    keep_many_connections_busy(rootfs);
}

fn send_largest_bodies(rootfs: &Path, description: &str, review: &Value) {
    let server = start_server(rootfs, &[]);
    let mut body = review.to_string();
    body += &" ".repeat(MAX_BODY_BYTES - body.len());
    let mut answered = 0;
    let mut busy = 0;
    // h2load does not reconnect after a refusal has closed a connection, so clients come in waves.
    for _wave in 0..10 {
        for request in load::send(&server.address, &body, 100, 100).requests {
            match request.status {
                200 => answered += 1,
                503 => busy += 1,
                _ => {}
            }
        }
    }
    assert_injected(&server, &reviews::typical());
    println!(
        "100 clients send 8 MiB ({description}): {answered} answered, {busy} refused as busy, \
         peak {:.0} MB",
        peak_megabytes(server.process.id())
    );
}

fn leave_answers_unread(rootfs: &Path) {
    let server = start_server(rootfs, &[]);
    let connect_and_send = raw::connector(&server);
    let request = raw::request(&shapes::amplifying());
    let clients: Vec<_> = (0..200).map(|_| connect_and_send(&request)).collect();
    until("every client to be refused or given up", || {
        refusals(&server.metrics(), &["busy", "timeout"]) == Some(clients.len())
    });
    println!(
        "200 clients never read an answer of 1.9 MB: peak {:.0} MB",
        peak_megabytes(server.process.id())
    );
}

fn keep_many_connections_busy(rootfs: &Path) {
    let server = start_server(rootfs, &[]);
    let body = reviews::typical().to_string();
    load::send(&server.address, &body, 1000, 20_000).assert_all_answered(20_000);
    println!(
        "1,000 busy connections: peak {:.0} MB",
        peak_megabytes(server.process.id())
    );
}
