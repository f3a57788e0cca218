//! Where the token goes: TLS, proxies and redirects.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;

use crate::app_pod::AppPod;
use crate::support::certificates::{Ca, Pair, self_signed};
use crate::support::connect::{self, Connect};
use crate::support::mock::{Mock, Reply};
use crate::support::resolvers::account_with;
use crate::support::{Ran, assert_mentions};
use crate::volume::LOOPBACK;

const A: (&str, &str) = ("A", "op://v/i/f");
/// Linux takes this address to mean loopback, but the rule that loopback needs no proxy does not.
const NOT_QUITE_LOOPBACK: &str = "0.0.0.0";

fn with_tls(pair: &Pair) -> Connect {
    Connect::with_faults(LOOPBACK, Some(pair), &account_with(&[A.1]), |_| None)
}

/// Runs a fetch that trusts `pem`, which is in a folder that is laid out as the kubelet does it.
fn fetch_trusting(pem: &str, url: &str, env: &[(&str, &str)]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("..data")).unwrap();
    fs::write(folder.path().join("..data/ca.crt"), pem).unwrap();
    std::os::unix::fs::symlink("..data/ca.crt", folder.path().join("ca.crt")).unwrap();
    fs::write(folder.path().join("README"), "not a certificate").unwrap();
    let mut app = AppPod::with_connect(url, &[&[A], env].concat(), &[]);
    app.mount_ca_folder(folder.path());
    app.fetch()
}

#[test]
fn https_needs_a_trusted_certificate_for_the_host() {
    let (ca, other) = (Ca::new("private"), Ca::new("other"));
    let bundle = other.pem() + &ca.pem();
    let sound = with_tls(&ca.issue(LOOPBACK, 2090));
    fetch_trusting(&bundle, &sound.url, &[]).ok();
    fetch_trusting(&bundle.replace('\n', "\r\n"), &sound.url, &[]).ok();
    let own = self_signed(LOOPBACK, 2090);
    fetch_trusting(&own.certificate, &with_tls(&own).url, &[]).ok();

    for (pair, trusted, cause) in [
        (
            ca.issue(LOOPBACK, 2090),
            other.pem(),
            "not trusted; put its CA in the ConfigMap",
        ),
        (ca.issue(LOOPBACK, 2090), String::new(), "not trusted"),
        (own, ca.pem(), "not trusted"),
        (ca.issue("elsewhere", 2090), ca.pem(), "for another name"),
        (ca.issue(LOOPBACK, 2020), ca.pem(), "outside its dates"),
    ] {
        let connect = with_tls(&pair);
        let message = fetch_trusting(&trusted, &connect.url, &[]).failure();
        assert!(
            message.contains(cause) && !message.contains("waiting"),
            "{message}"
        );
        assert_eq!(connect.paths(), [""; 0]);
    }
    let message = AppPod::with_connect(&sound.url.replace("https", "http"), &[A], &[])
        .fetch()
        .failure();
    assert_mentions(&message, &["check the scheme and port"]);
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = Connect::start(LOOPBACK, &account_with(&[A.1]));
    for (status, route) in [
        (301, "/vaults"),
        (302, "filter"),
        (307, "/items/"),
        (308, "/items/"),
    ] {
        let target = elsewhere.url.clone();
        let connect = Connect::with_faults(LOOPBACK, None, &account_with(&[A.1]), move |request| {
            let location = format!("{target}{}", request.path);
            request
                .path
                .contains(route)
                .then(|| Reply::status(status).with("location", location))
        });
        assert_mentions(
            &AppPod::with_connect(&connect.url, &[A], &[])
                .fetch()
                .failure(),
            &["redirects"],
        );
    }
    assert_eq!(elsewhere.paths(), [""; 0]);
}

#[test]
fn a_host_may_have_a_path() {
    let account = connect::completed(&account_with(&[A.1]));
    let ingress = Mock::start(LOOPBACK, None, move |request| {
        let mut request = request.clone();
        request.path = request
            .path
            .strip_prefix("/connect")
            .unwrap_or_default()
            .into();
        connect::answer(&account, &request)
    });
    AppPod::with_connect(&format!("http://{}/connect/", ingress.host), &[A], &[])
        .fetch()
        .ok();
}

#[test]
fn a_proxy_is_used_where_op_would_use_it() {
    let connect = Connect::start(LOOPBACK, &account_with(&[A.1]));
    let (url, port) = (
        connect.url.replace(LOOPBACK, NOT_QUITE_LOOPBACK),
        connect.url.rsplit(':').next().unwrap(),
    );
    let (account, origin) = (connect::completed(&account_with(&[A.1])), url.clone());
    let proxy = Mock::start(LOOPBACK, None, move |request| {
        let mut request = request.clone();
        request.path = request
            .path
            .strip_prefix(&origin)
            .unwrap_or_default()
            .into();
        connect::answer(&account, &request)
    });
    let address = format!("http://{}", proxy.host);
    let set = ("HTTP_PROXY", &*address);
    for (url, env, is_used) in [
        (&url, &[set][..], true),
        (&url, &[("http_proxy", &*proxy.host)], true),
        (
            &url,
            &[set, ("NO_PROXY", "other, .svc, 0.0.0.0:1, 10.0.0.0/8")],
            true,
        ),
        (
            &url,
            &[("HTTPS_PROXY", &*address), ("ALL_PROXY", &*address)],
            false,
        ),
        (&url, &[set, ("no_proxy", "other,0.0.0.0/8")], false),
        (
            &url,
            &[set, ("NO_PROXY", &format!("0.0.0.0:{port}"))],
            false,
        ),
        (&url, &[set, ("NO_PROXY", "*")], false),
        (&connect.url, &[set], false),
    ] {
        let before = proxy.requests().len();
        AppPod::with_connect(url, &[&[A], env].concat(), &[])
            .fetch()
            .ok();
        assert_eq!(proxy.requests().len() > before, is_used, "{url} {env:?}");
    }
    let refusing = format!(
        "http://{}",
        Mock::start(LOOPBACK, None, |_| Reply::status(403)).host
    );
    let message = AppPod::with_connect(&url, &[A, ("HTTP_PROXY", &refusing)], &[])
        .fetch()
        .failure();
    assert_mentions(
        &message,
        &["answers 403", "went through HTTP_PROXY", "NO_PROXY"],
    );
    let message = AppPod::with_connect(
        &url,
        &[A, ("HTTP_PROXY", "socks5://ann:s3cret@127.0.0.1:1")],
        &[],
    )
    .fetch()
    .failure();
    assert_mentions(
        &message,
        &["HTTP_PROXY is not the URL of an HTTP or HTTPS proxy"],
    );
}

#[test]
fn https_goes_through_a_proxy_that_never_sees_the_token() {
    let ca = Ca::new("private");
    let connect = with_tls(&ca.issue(NOT_QUITE_LOOPBACK, 2090));
    let (listener, (sender, heads)) = (TcpListener::bind((LOOPBACK, 0)).unwrap(), mpsc::channel());
    let (proxy, server) = (
        listener.local_addr().unwrap(),
        connect.url.replace("https://", ""),
    );
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            sender.send(head.clone()).unwrap();
            // `ann:s3cret`
            if !head.contains("YW5uOnMzY3JldA==") {
                client.write_all(b"HTTP/1.1 407 No\r\n\r\n").unwrap();
                continue;
            }
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(&server).unwrap();
            for (mut from, mut to) in [
                (client.try_clone().unwrap(), server.try_clone().unwrap()),
                (server, client),
            ] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    let url = connect.url.replace(LOOPBACK, NOT_QUITE_LOOPBACK);
    fetch_trusting(
        &ca.pem(),
        &url,
        &[("HTTPS_PROXY", &format!("http://ann:s3cret@{proxy}"))],
    )
    .ok();
    let heads: Vec<String> = heads.try_iter().collect();
    assert_eq!((heads.len(), connect.paths().len()), (3, 3));
    assert!(
        heads
            .iter()
            .all(|head| head.starts_with("CONNECT 0.0.0.0:") && !head.contains("t0ken")),
        "{heads:?}"
    );
    let message = fetch_trusting(
        &ca.pem(),
        &url,
        &[("HTTPS_PROXY", &format!("http://ann:no-s3cret@{proxy}"))],
    )
    .failure();
    assert_mentions(&message, &["the proxy refuses its login"]);
}
