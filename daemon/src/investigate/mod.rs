//! Work that takes many moves. It runs in a task of its own under a lease on run control, so it
//! finishes and cleans up whether or not its caller waits or even lives.

mod at;
mod walk;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

pub use at::at;
use futures_util::FutureExt;
use tokio::task::JoinHandle;
pub use walk::{Walk, walk};

use crate::error::{Error, Result};
use crate::inspect::{Briefing, Told};
use crate::model::Caller;
use crate::session::{LeaseId, Outcome, Session};

/// Runs `work`, then releases the lease and leaves the result with the debug session.
fn under_lease(
    session: Session,
    caller: Caller,
    lease: LeaseId,
    work: impl Future<Output = Result<Told>> + Send + 'static,
) -> JoinHandle<Arc<Outcome>> {
    tokio::spawn(async move {
        let told = match AssertUnwindSafe(work)
            .catch_unwind()
            .await
            .unwrap_or_else(|_| Err(Error::internal("the work panicked")))
        {
            Ok(told) => told,
            Err(error) => Told { error: Some(error), ..Briefing::begin(&session, &caller).await.done() },
        };
        let Told { report, error, shown } = told;
        let outcome =
            Outcome { number: 0, holder: caller.name, report, error, shown: shown.unwrap_or_default() };
        session.with(move |state| state.release_lease(lease, outcome)).await
    })
}
