//! Requests to a test's server.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use crate::{Result, goes_through_connect, variable};

pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: Vec<u8>,
}

pub fn get(address: SocketAddr, path: &str, headers: &str) -> Result<Answer> {
    let mut stream =
        TcpStream::connect(address).map_err(|error| format!("dial tcp {address}: {error}"))?;
    write!(stream, "GET {path} HTTP/1.1\r\n{headers}\r\n\r\n")?;
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes)?;
    let end = bytes
        .windows(4)
        .position(|window| window == b"\r\n\r\n")
        .ok_or("unexpected EOF")?;
    let (body, head) = (bytes.split_off(end + 4), String::from_utf8(bytes)?);
    Ok(Answer {
        status: head.split(' ').nth(1).ok_or("no status")?.parse()?,
        head,
        body,
    })
}

/// The body of a refusal is `op`'s error.
pub fn look_up(address: SocketAddr, names: &[&str]) -> Result<Vec<u8>> {
    let through = if goes_through_connect() {
        "connect"
    } else {
        "service-account"
    };
    let token = variable("OP_CONNECT_TOKEN").or_else(|| variable("OP_SERVICE_ACCOUNT_TOKEN"));
    let account = token.unwrap_or_default().replacen("test-", "", 1);
    let names = names.join("/");
    let headers = format!("names: {names}\r\nthrough: {through}\r\naccount: {account}");
    let answer = get(address, "/look-up", &headers)?;
    if answer.status == 200 {
        Ok(answer.body)
    } else {
        Err(String::from_utf8(answer.body)?.into())
    }
}
