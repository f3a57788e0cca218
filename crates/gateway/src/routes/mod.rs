//! The HTTP side of a fetch.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::routing::post;
use axum::{Extension, Router};
use op_contract::gateway::v1::{FetchRequest, MAX_ENTRIES, ROUTE};
use op_runtime::server::{PeerAddress, Refusal, RequestLimiter};
use tokio::time::Instant;

use crate::audit::{self, AuditEntry, AuditLog, AuditRecord, Decision};
use crate::cache::ItemCache;
use crate::fetch::{Answer, Fetch};
use crate::identity::{Caller, TokenReviewer};
use crate::metrics::Metrics;
use crate::requester::{Lanes, Requester};
use crate::rules::CurrentRules;

pub struct FetchService {
    pub reviewer: TokenReviewer,
    pub lanes: Lanes,
    pub limiter: RequestLimiter,
    pub rules: Arc<CurrentRules>,
    pub cache: Arc<ItemCache>,
    pub audit: AuditLog,
    pub metrics: Arc<Metrics>,
}

pub fn router(service: FetchService) -> Router {
    Router::new()
        .route(ROUTE, post(handle_fetch))
        .with_state(Arc::new(service))
}

async fn handle_fetch(
    State(service): State<Arc<FetchService>>,
    Extension(PeerAddress(peer)): Extension<PeerAddress>,
    request: Request,
) -> Result<Bytes, Refusal> {
    let arrived = Instant::now();
    let (head, body) = request.into_parts();
    let caller = match service.identify(&head.headers, peer).await {
        Ok(caller) => caller,
        Err(refusal) => return Err(service.audit_refusal(None, peer, refusal).await),
    };
    let identified = Instant::now();
    let requester = service.lanes.requester(&caller.namespace, arrived);
    // The turn also covers the audit line, so a namespace has few lines ahead of another's.
    let Ok(turn) = requester.enter_lane().await else {
        return Err(service
            .audit_refusal(Some(&caller), peer, Refusal::busy())
            .await);
    };
    if !service.audit.admit(Some(&caller)) {
        let message = "the namespace has filled its share of the audit log; ask less often";
        return Err(Refusal::unavailable(message));
    }
    // The work goes on if the client hangs up. A client could otherwise start any number of calls to
    // 1Password, whose results would be lost and whose cost would not be counted.
    let work = tokio::spawn(async move {
        let _turn = turn;
        service
            .serve(&caller, &requester, peer, body, identified)
            .await
    });
    work.await
        .unwrap_or_else(|_| Err(Refusal::unavailable("the gateway has failed")))
}

impl FetchService {
    async fn identify(&self, headers: &HeaderMap, peer: IpAddr) -> Result<Caller, Refusal> {
        let token = headers
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "))
            .ok_or_else(|| Refusal::unauthenticated("the request has no bearer token"))?;
        self.reviewer.identify(token, peer).await
    }

    async fn serve(
        &self,
        caller: &Caller,
        requester: &Requester,
        peer: IpAddr,
        body: Body,
        identified: Instant,
    ) -> Result<Bytes, Refusal> {
        let answer = match self.answer(caller, requester, body).await {
            Ok(answer) => answer,
            Err(refusal) => return Err(self.audit_refusal(Some(caller), peer, refusal).await),
        };
        let record = AuditRecord {
            caller: Some(caller),
            peer,
            refusal: None,
            references: &answer.audit_entries,
        };
        self.write_audit(&record).await?;
        self.count_fetch(&answer.audit_entries, identified);
        Ok(answer.body)
    }

    async fn answer(
        &self,
        caller: &Caller,
        requester: &Requester,
        body: Body,
    ) -> Result<Answer, Refusal> {
        let (body, _reservation) = self.limiter.read_body(body).await?;
        let request = parse_request(&body)?;
        let rules = self.rules.get();
        let rules = rules.ok_or_else(|| Refusal::unavailable("the gateway has no rules yet"))?;
        let fetch = Fetch {
            cache: self.cache.clone(),
            rules,
            caller: caller.clone(),
            requester: requester.clone(),
            request,
        };
        fetch.answer().await.map_err(|_| Refusal::busy())
    }

    /// Returns the refusal that the client is to get.
    async fn audit_refusal(
        &self,
        caller: Option<&Caller>,
        peer: IpAddr,
        refusal: Refusal,
    ) -> Refusal {
        if !self.audit.admit(caller) {
            return refusal;
        }
        let record = AuditRecord {
            caller,
            peer,
            refusal: Some(refusal.reason()),
            references: &[],
        };
        self.write_audit(&record).await.err().unwrap_or(refusal)
    }

    async fn write_audit(&self, record: &AuditRecord<'_>) -> Result<(), Refusal> {
        self.audit.write(record).await.map_err(|error| {
            tracing::error!(%error, "cannot write the audit log, so a request is not answered");
            Refusal::unavailable("the gateway cannot write its audit log")
        })
    }

    fn count_fetch(&self, entries: &[AuditEntry], started: Instant) {
        let worst = entries.iter().map(|entry| entry.decision).max();
        let labels = [("decision", worst.unwrap_or(Decision::Allowed).into())];
        self.metrics.fetches.get_or_create(&labels).inc();
        let seconds = started.elapsed().as_secs_f64();
        self.metrics.fetch_durations.observe(seconds);
        if let Some(age) = audit::stale_seconds(entries).map(Duration::from_secs) {
            self.metrics.stale_ages.observe(age.as_secs_f64());
        }
    }
}

fn parse_request(body: &[u8]) -> Result<FetchRequest, Refusal> {
    // The decoder's own words are left out, because they may quote the body.
    let request: FetchRequest = serde_json::from_slice(body).map_err(|error| {
        Refusal::malformed(format!(
            "the body is not a fetch request, at line {} column {}",
            error.line(),
            error.column()
        ))
    })?;
    if request.references.len() + request.items.len() > MAX_ENTRIES {
        return Err(Refusal::too_large(format!(
            "the request has more than {MAX_ENTRIES} references and items"
        )));
    }
    Ok(request)
}
