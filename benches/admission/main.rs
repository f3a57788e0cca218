//! `make bench`: the release server against the floor, on loopback. See docs/performance.md.

#[path = "../../tests/support/mod.rs"]
mod support;

mod growth;
mod load;
mod reviews;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use load::Figures;
use support::mock::Mock;
use support::raw;
use support::registry::Store;
use support::server::Server;
use support::{peak_megabytes, until};

const ROUNDS: usize = 7;

fn main() {
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| word != "--bench")
        .collect();
    let [rootfs, floor, only @ ..] = &arguments[..] else {
        return eprintln!("run this with `make bench`");
    };
    let rootfs = Path::new(rootfs);
    let sections: [(&str, &dyn Fn()); 4] = [
        ("speed", &|| speed(rootfs, floor)),
        ("growth", &|| growth::print(rootfs)),
        ("stress", &|| stress(rootfs)),
        ("launch", &|| launch_and_sizes(rootfs)),
    ];
    for (name, section) in sections
        .into_iter()
        .filter(|(name, _)| only.is_empty() || only.iter().any(|wanted| wanted == name))
    {
        println!("\n## {name}\n");
        section();
    }
}

fn start(rootfs: &Path, flags: &[&str]) -> Server {
    let mut command = Command::new(rootfs.join("op-injector"));
    // As in the image, which has no CA files.
    command.env_clear().env("SSL_CERT_DIR", "/nonexistent");
    Server::start_from(command, flags)
}

/// A denial is cheap, and must not pass for a fast injection.
fn injected(server: &Server, review: &Value) -> String {
    assert!(!server.send("/inject", review).patch.is_empty());
    review.to_string()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn speed(rootfs: &Path, floor: &str) {
    let store = Store::default();
    store.tag("1", "/app");
    let registry = Mock::start("127.0.0.1", None, move |request| store.serve(request));
    let flags = ["insecure", "allowed"].map(|flag| format!("--{flag}-registry={}", registry.host));
    let mut floor = Command::new(floor)
        .stdout(Stdio::piped())
        .spawn()
        .expect("the floor starts");
    let floor_address = BufReader::new(floor.stdout.take().expect("it is piped"))
        .lines()
        .next()
        .and_then(Result::ok)
        .expect("its address");

    let cases = [
        ("typical", reviews::typical(), 60_000),
        (
            "cached entrypoint",
            reviews::without_command(&format!("{}/app:1", registry.host)),
            60_000,
        ),
        (
            "mode isolated",
            reviews::with_setting(reviews::typical(), "mode", "isolated"),
            60_000,
        ),
        ("large", reviews::sized(10, 50, 20), 4000),
    ];
    let servers = cases
        .each_ref()
        .map(|_| start(rootfs, &[&flags[0], &flags[1]]));
    let mut runs = vec![(
        "floor",
        floor.id(),
        &floor_address,
        reviews::typical().to_string(),
        60_000,
        Vec::new(),
    )];
    for ((name, review, requests), server) in cases.iter().zip(&servers) {
        runs.push((
            name,
            server.process.id(),
            &server.address,
            injected(server, review),
            *requests,
            Vec::new(),
        ));
    }
    // In turn, so that all see the same noise.
    for _ in 0..ROUNDS {
        for (_, pid, address, body, requests, rounds) in &mut runs {
            rounds.push(load::measure(*pid, address, body, *requests));
        }
    }

    println!(
        "| Review | Bytes | CPU µs | × floor | Reviews/s | p50 ms | p99 ms | Peak MB |\n|---|---|---|---|---|---|---|---|"
    );
    for (name, pid, _, body, _, rounds) in &runs {
        let of = |figure: fn(&Figures) -> f64| median(rounds.iter().map(figure).collect());
        let ratio = median(
            rounds
                .iter()
                .zip(&runs[0].5)
                .map(|(own, floor)| own.cpu_micros / floor.cpu_micros)
                .collect(),
        );
        let (p50, p99) = (
            of(|round| round.p50_micros) / 1000.0,
            of(|round| round.p99_micros) / 1000.0,
        );
        let (cpu, rate) = (of(|round| round.cpu_micros), of(|round| round.per_second));
        println!(
            "| {name} | {} | {cpu:.1} | {ratio:.2} | {rate:.0} | {p50:.2} | {p99:.2} | {:.1} |",
            body.len(),
            peak_megabytes(*pid)
        );
    }
    floor
        .kill()
        .and_then(|()| floor.wait())
        .expect("the floor stops");
}

fn stress(rootfs: &Path) {
    const LARGEST: usize = 8 << 20;
    let mut wide = reviews::typical();
    wide["request"]["object"]["spec"]["containers"] = vec![serde_json::json!({}); 120_000].into();
    let mut composed = reviews::with_setting(reviews::typical(), "mode", "isolated");
    composed["request"]["object"]["spec"]["containers"][0]["args"] =
        ["$(DB_PASSWORD)".repeat(590_000)].into();
    for (what, review) in [
        ("a padded pod", reviews::typical()),
        ("120,000 containers", wide),
        ("590,000 uses of a secret", composed),
    ] {
        let (server, body) = (start(rootfs, &[]), review.to_string());
        let padded = body.clone() + &" ".repeat(LARGEST - body.len());
        // h2load gives a client up once its connection is closed, so they come in waves.
        let rows: Vec<_> = (0..10)
            .flat_map(|_| load::send(&server.address, &padded, 100, 100).1)
            .collect();
        let count = |wanted: u16| rows.iter().filter(|(status, _)| *status == wanted).count();
        injected(&server, &reviews::typical());
        let peak = peak_megabytes(server.process.id());
        println!(
            "100 clients send 8 MiB ({what}): {} answered, {} refused as busy, peak {peak:.0} MB",
            count(200),
            count(503)
        );
    }
    let server = start(rootfs, &[]);
    let (open, request) = (
        raw::connector(&server),
        raw::request(&support::shapes::amplifying()),
    );
    let unread: Vec<_> = (0..200).map(|_| open(&request)).collect();
    until("all to be refused or given up", || {
        support::server::refusals(&server.metrics(), &["busy", "timeout"]) == Some(unread.len())
    });
    println!(
        "200 clients never read an answer of 1.9 MB: peak {:.0} MB",
        peak_megabytes(server.process.id())
    );

    let server = start(rootfs, &[]);
    load::send(
        &server.address,
        &reviews::typical().to_string(),
        1000,
        20_000,
    );
    println!(
        "1,000 busy connections: peak {:.0} MB",
        peak_megabytes(server.process.id())
    );
}

fn launch_and_sizes(rootfs: &Path) {
    let (launch, volume) = (
        rootfs.join("op-launch"),
        tempfile::tempdir().expect("a scratch folder"),
    );
    let env: Vec<(String, String)> = (0..20)
        .map(|index| (format!("V{index}"), format!("op://v/i/f{index}")))
        .collect();
    let with_env = |program: &Path| {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(env.clone())
            .env("OP_SERVICE_ACCOUNT_TOKEN", "test-token");
        command
    };
    support::run(
        with_env(&launch)
            .args(["fetch", "--op"])
            .arg(support::doubles::build("op", false))
            .arg("--dir")
            .arg(volume.path()),
        "",
    )
    .ok();
    let (mut plain, mut wrapped) = (with_env(Path::new("/bin/true")), with_env(&launch));
    wrapped
        .args(["exec", "--dir"])
        .arg(volume.path())
        .args(["--", "/bin/true"]);
    let time = |command: &mut Command| -> Duration {
        let started = Instant::now();
        assert!(command.status().expect("it starts").success());
        started.elapsed()
    };
    let added =
        (0..1000).map(|_| time(&mut wrapped).as_secs_f64() - time(&mut plain).as_secs_f64());
    println!(
        "op-launch exec with 20 secrets adds {:.2} ms",
        median(added.collect()) * 1000.0
    );

    let gzipped = support::run(
        Command::new("sh")
            .args(["-c", "tar -c . | gzip | wc -c"])
            .current_dir(rootfs),
        "",
    )
    .ok();
    println!(
        "op-launch: {} bytes; the image, gzipped: {} bytes",
        launch.metadata().expect("it exists").len(),
        gzipped.trim()
    );
}
