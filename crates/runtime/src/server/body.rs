//! Keeps the bodies of requests and answers within limits of size, time and shared memory.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;

use crate::budget::Share;

/// The API server accepts objects of 3 MiB, and a review can hold one twice.
const LARGEST: usize = 8 << 20;
/// So much of each body is outside the shared budget, so large ones cannot crowd out usual pods.
const ALLOWANCE: usize = 48 * 1024;
const TIME: Duration = Duration::from_secs(10);

/// A request that gets no review in answer.
pub struct Refusal {
    pub status: StatusCode,
    /// A metric label.
    pub reason: &'static str,
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            status,
            reason,
            message: message.into(),
        }
    }

    pub fn busy() -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "busy",
            "too many requests or bytes are in flight; try again",
        )
    }
}

/// `share` grows as bytes arrive, so a client cannot hold the budget by merely announcing a size.
pub async fn read(mut body: Body, share: &mut Share) -> Result<Bytes, Refusal> {
    let too_large = || {
        Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "too_large",
            "the body is larger than 8 MiB",
        )
    };
    let announced = usize::try_from(body.size_hint().lower())
        .ok()
        .filter(|size| *size <= LARGEST)
        .ok_or_else(too_large)?;
    let reading = async {
        // Blocks of one size are reused. Many large buffers, each dropped half full, would fragment the heap.
        let (mut blocks, mut size): (Vec<Vec<u8>>, usize) = (Vec::new(), 0);
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| {
                Refusal::new(StatusCode::BAD_REQUEST, "malformed", "the body broke off")
            })?;
            let Ok(data) = frame.into_data() else {
                continue;
            };
            if size == 0 && data.len() == announced && announced <= ALLOWANCE {
                return Ok(data);
            }
            size += data.len();
            if size > LARGEST {
                return Err(too_large());
            }
            if !share.grow_to(size.saturating_sub(ALLOWANCE)) {
                return Err(Refusal::busy());
            }
            let room = blocks
                .last()
                .map_or(0, |block| block.capacity() - block.len());
            let (fitting, rest) = data.split_at(room.min(data.len()));
            if let Some(block) = blocks.last_mut() {
                block.extend_from_slice(fitting);
            }
            if !rest.is_empty() {
                let mut block = Vec::with_capacity(if announced == 0 {
                    ALLOWANCE
                } else {
                    announced.min(ALLOWANCE)
                });
                block.extend_from_slice(rest);
                blocks.push(block);
            }
        }
        Ok(if blocks.len() == 1 {
            blocks.remove(0)
        } else {
            blocks.concat()
        }
        .into())
    };
    let too_slow = |_| {
        Refusal::new(
            StatusCode::REQUEST_TIMEOUT,
            "timeout",
            "the body did not arrive within 10 seconds",
        )
    };
    tokio::time::timeout(TIME, reading)
        .await
        .map_err(too_slow)?
}

/// An answer takes from the budget until it is sent, or its connection is closed.
pub fn hold(json: Vec<u8>, mut share: Share) -> Result<Bytes, Refusal> {
    struct Held {
        json: Vec<u8>,
        _share: Share,
    }
    impl AsRef<[u8]> for Held {
        fn as_ref(&self) -> &[u8] {
            &self.json
        }
    }
    if json.len() <= ALLOWANCE {
        return Ok(json.into());
    }
    if !share.grow_to(json.len() - ALLOWANCE) {
        return Err(Refusal::busy());
    }
    Ok(Bytes::from_owner(Held {
        json,
        _share: share,
    }))
}
