//! Keeps requests and their answers within the limits of size, time and number, and within a common
//! memory budget.

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::limits::{Limits, MIB};
use super::refusal::{Refusal, RefusalReason};
use crate::budget::{ByteBudget, Reservation};

/// The handlers of a router share one limiter. Each calls [`read_body`](Self::read_body), then
/// [`start_request`](Self::start_request), and at the end [`hold_answer`](Self::hold_answer).
/// The body is read first, so that a slow sender does not count as a request in flight.
pub struct RequestLimiter {
    limits: Limits,
    requests_in_flight: Semaphore,
    pub(super) bytes_in_flight: ByteBudget,
}

impl RequestLimiter {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            requests_in_flight: Semaphore::new(limits.max_requests_in_flight),
            bytes_in_flight: ByteBudget::new(limits.max_bytes_in_flight),
        }
    }

    /// Reads a whole body. The reservation must be kept for as long as the bytes are.
    pub async fn read_body(&self, body: Body) -> Result<(Bytes, Reservation), Refusal> {
        let timeout = self.limits.body_timeout;
        match tokio::time::timeout(timeout, self.read_frames(body)).await {
            Ok(outcome) => outcome,
            Err(_elapsed) => Err(Refusal::new(
                StatusCode::REQUEST_TIMEOUT,
                RefusalReason::Timeout,
                format!(
                    "the body did not arrive within {} seconds",
                    timeout.as_secs_f64()
                ),
            )),
        }
    }

    /// The request counts as in flight until the permit is dropped.
    pub fn start_request(&self) -> Result<SemaphorePermit<'_>, Refusal> {
        self.requests_in_flight
            .try_acquire()
            .map_err(|_| Refusal::busy())
    }

    /// Charges a large answer to the budget until it is sent or its connection is closed.
    /// `reservation` is that of the request's body, and ends up covering the larger of the two.
    pub fn hold_answer(
        &self,
        mut answer: Vec<u8>,
        mut reservation: Reservation,
    ) -> Result<Bytes, Refusal> {
        if answer.len() <= self.limits.uncharged_bytes {
            return Ok(answer.into());
        }
        self.reserve_up_to(&mut reservation, answer.len())?;
        // The budget covers the answer's length, and not the spare capacity of its buffer.
        answer.shrink_to_fit();
        Ok(Bytes::from_owner(HeldAnswer {
            answer,
            _reservation: reservation,
        }))
    }

    async fn read_frames(&self, mut body: Body) -> Result<(Bytes, Reservation), Refusal> {
        let announced_bytes = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        self.check_size(announced_bytes)?;
        // A block's spare room is not charged, so a block is no larger than the free allowance.
        let mut blocks = BodyBlocks::new(announced_bytes, self.limits.uncharged_bytes);
        let mut reservation = self.bytes_in_flight.empty_reservation();
        let mut received_bytes = 0;
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| Refusal::malformed("the body broke off"))?;
            let Ok(data) = frame.into_data() else {
                continue;
            };
            received_bytes += data.len();
            self.check_size(received_bytes)?;
            // Bytes are charged as they arrive, so that a client cannot hold the budget merely by
            // announcing a size.
            self.reserve_up_to(&mut reservation, received_bytes)?;
            blocks.append(&data);
        }
        Ok((blocks.join(), reservation))
    }

    fn check_size(&self, bytes: usize) -> Result<(), Refusal> {
        let max_bytes = self.limits.max_body_bytes;
        if bytes > max_bytes {
            return Err(Refusal::too_large(format!(
                "the body is larger than {} MiB",
                max_bytes / MIB
            )));
        }
        Ok(())
    }

    /// Grows the reservation to cover `bytes` in all. A reservation never shrinks.
    fn reserve_up_to(&self, reservation: &mut Reservation, bytes: usize) -> Result<(), Refusal> {
        if reservation.grow_to(bytes.saturating_sub(self.limits.uncharged_bytes)) {
            Ok(())
        } else {
            Err(Refusal::busy())
        }
    }
}

/// A body that is still arriving, in blocks that mostly have one size. The allocator can reuse such
/// blocks, whereas many large buffers, each dropped half full, would fragment the heap.
struct BodyBlocks {
    blocks: Vec<Vec<u8>>,
    block_bytes: usize,
}

impl BodyBlocks {
    /// `announced_bytes` is 0 if the request does not give its size.
    fn new(announced_bytes: usize, max_block_bytes: usize) -> Self {
        let block_bytes = match announced_bytes {
            0 => max_block_bytes,
            _ => announced_bytes.min(max_block_bytes),
        };
        Self {
            blocks: Vec::new(),
            block_bytes,
        }
    }

    fn append(&mut self, mut data: &[u8]) {
        if let Some(last) = self.blocks.last_mut() {
            let room = last.capacity() - last.len();
            let (fitting, rest) = data.split_at(room.min(data.len()));
            last.extend_from_slice(fitting);
            data = rest;
        }
        if !data.is_empty() {
            let mut block = Vec::with_capacity(self.block_bytes);
            block.extend_from_slice(data);
            self.blocks.push(block);
        }
    }

    fn join(self) -> Bytes {
        self.blocks.concat().into()
    }
}

/// Keeps a reservation until hyper drops the answer's bytes.
struct HeldAnswer {
    answer: Vec<u8>,
    _reservation: Reservation,
}

impl AsRef<[u8]> for HeldAnswer {
    fn as_ref(&self) -> &[u8] {
        &self.answer
    }
}
