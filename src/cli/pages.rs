//! Lists objects page by page, so that the objects of a large cluster are never all in memory.

use kube::api::{Api, ListParams};
use serde::de::DeserializeOwned;

use op_restarter::usage::PAGE_SIZE;

pub async fn for_each<K>(api: &Api<K>, mut visit: impl FnMut(K)) -> kube::Result<()>
where
    K: Clone + DeserializeOwned + std::fmt::Debug,
{
    let mut params = ListParams::default().limit(PAGE_SIZE);
    loop {
        let page = api.list(&params).await?;
        page.items.into_iter().for_each(&mut visit);
        match page.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => params = params.continue_token(&token),
            None => return Ok(()),
        }
    }
}
