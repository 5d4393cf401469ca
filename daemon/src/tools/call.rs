//! One call in progress: its arguments, its deadline, and which debug session it means.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::arguments::Arguments;
use crate::config::{Config, MAX_EXPRESSIONS};
use crate::error::{Code, Error, Result};
use crate::ids::SessionId;
use crate::inspect::{self, Briefing, Told, Wants};
use crate::model::*;
use crate::render;
use crate::session::{Actor, Outcome, Registry, Session, State};

const DEFAULT_WAIT: Duration = Duration::from_secs(20);

pub struct Call {
    pub registry: Arc<Registry>,
    pub config: Config,
    pub caller: Caller,
    pub args: Arguments,
    pub cancelled: CancellationToken,
    /// The debug session that the reply is about, once that is known.
    pub subject: OnceLock<Session>,
    /// What progress notifications say while there is no debug session.
    pub doing: OnceLock<String>,
    began: Instant,
}

/// How freely a call may go without `session`.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// The only live one, or else the one that finished last.
    Reads,
    /// The same, if the client has been shown it.
    Changes,
    /// As `Changes`, but a dump will do.
    Watches,
    /// The same, unless another connected client started it.
    Ends,
}

impl Call {
    pub fn new(
        registry: Arc<Registry>,
        config: Config,
        caller: Caller,
        args: Arguments,
        cancelled: CancellationToken,
    ) -> Self {
        Self {
            registry,
            config,
            caller,
            args,
            cancelled,
            subject: OnceLock::new(),
            doing: OnceLock::new(),
            began: Instant::now(),
        }
    }

    pub fn actor(&self) -> Actor {
        Actor::from(&self.caller)
    }

    pub fn deadline(&self) -> Instant {
        self.began + self.args.wait().unwrap_or(DEFAULT_WAIT)
    }

    /// `None` if the call's time ran out or it was cancelled.
    pub async fn within_wait<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.cancelled.run_until_cancelled(tokio::time::timeout_at(self.deadline(), work)).await?.ok()
    }

    pub async fn wait(
        &self,
        session: &Session,
        done: impl Fn(&State) -> bool + Clone + Send + 'static,
    ) -> bool {
        self.within_wait(session.until(done)).await.is_some()
    }

    /// Waits for the end or for a stop after number `after`, and says where the debug session stands.
    pub async fn brief_at_rest(&self, session: &Session, after: u64, wants: &Wants) -> Result<Told> {
        past_lost_stops(session, || async {
            self.wait(session, move |state| state.rests_after(after)).await;
            self.brief(session, wants).await
        })
        .await
    }

    /// The result of long work, or that it is still going on.
    pub async fn collect(&self, session: &Session, work: JoinHandle<Arc<Outcome>>) -> Result<Told> {
        match self.within_wait(work).await {
            Some(outcome) => Ok(Told::from(&*outcome.map_err(Error::internal)?)),
            None => self.brief(session, &Wants::default()).await,
        }
    }

    pub async fn brief(&self, session: &Session, wants: &Wants) -> Result<Told> {
        Briefing::whole(session, &self.caller, wants).await
    }

    pub fn expressions(&self) -> Result<Vec<String>> {
        let expressions = self.args.list("eval");
        let message =
            format!("{} expressions are over the limit of {MAX_EXPRESSIONS} for one call", expressions.len());
        (expressions.len() <= MAX_EXPRESSIONS)
            .then_some(expressions)
            .ok_or_else(|| Error::new(Code::Limit, message, "ask for fewer"))
    }

    pub fn exceptions(&self) -> Option<Exceptions> {
        serde_json::from_value(self.args.text("exceptions")?.into()).ok()
    }

    pub async fn session(&self, need: Need) -> Result<Session> {
        let session = match self.args.text("session") {
            Some(given) => self.named(given.trim())?,
            None => self.implied(need).await?,
        };
        let _ = self.subject.set(session.clone());
        session.with(|state| state.touched = state.now).await;
        if need == Need::Changes {
            session.read(|state| state.require_process()).await?;
        }
        Ok(session)
    }

    pub fn of_project(&self) -> Vec<Session> {
        self.registry.of_project(&self.caller.project)
    }

    fn named(&self, given: &str) -> Result<Session> {
        // No name looks like an id, so this needs no look at the others.
        if let Some(session) = given.parse().ok().and_then(|id| self.registry.get(id)) {
            return Ok(session);
        }
        let ours = self.of_project();
        let namesakes = ours.iter().filter(|session| session.origin().name.as_deref() == Some(given));
        let by_name = namesakes.max_by_key(|session| (session.is_live(), session.id())).cloned();
        let by_number = || self.registry.get(SessionId(given.parse().ok()?));
        by_name.or_else(by_number).ok_or_else(|| {
            let live: Vec<_> = ours.into_iter().filter(Session::is_live).collect();
            let message =
                format!("there is no debug session {}{}", render::fit::clip(given, 60), self.listing(&live));
            Error::new(
                Code::NoSession,
                message,
                "debug_sessions all=true lists every one; debug_launch starts one",
            )
        })
    }

    async fn implied(&self, need: Need) -> Result<Session> {
        let (live, finished): (Vec<_>, Vec<_>) = self.of_project().into_iter().partition(Session::is_live);
        let which = |why: String, among: &[Session]| {
            let next = format!(
                "call again with session=\"{}\"",
                among.last().map(|last| last.id()).unwrap_or_default()
            );
            Error::new(
                Code::WhichSession,
                format!("{why}{}", self.listing(among)),
                if among.len() > 1 { "call again with `session`".into() } else { next },
            )
        };
        let session = match &live[..] {
            [only] => only.clone(),
            [] => finished
                .into_iter()
                .max_by_key(|session| (session.summary().updated, session.id()))
                .ok_or_else(|| {
                    let elsewhere = if self.registry.live().is_empty() {
                        ""
                    } else {
                        "; debug_sessions all=true lists other projects'"
                    };
                    let message =
                        format!("the project {} has no debug session", self.caller.project.display());
                    Error::new(
                        Code::NoSession,
                        message,
                        format!("debug_launch or debug_at starts one{elsewhere}"),
                    )
                })?,
            several => return Err(which(format!("{} debug sessions are live", several.len()), several)),
        };
        let (client, only) = (self.caller.client, std::slice::from_ref(&session));
        let is_others = session
            .summary()
            .starter
            .is_some_and(|starter| starter != client && self.registry.clients.is_connected(starter));
        if need == Need::Ends && is_others {
            return Err(which("another connected client started this debug session".into(), only));
        }
        if need != Need::Reads && !session.read(move |state| state.was_shown_to(client)).await {
            return Err(which(
                "no reply has shown you this debug session, so it is not changed unless you name it".into(),
                only,
            ));
        }
        Ok(session)
    }

    fn listing(&self, sessions: &[Session]) -> String {
        let line = |session| {
            format!("\n{}", render::session_line(&inspect::describe(session, &self.caller.project)))
        };
        sessions.iter().rev().take(20).rev().map(line).collect()
    }
}

/// A stop can go with its process between the wait that it ends and the reply. There is then still
/// something to wait for, so `wait_and_tell` runs again.
pub async fn past_lost_stops<F>(session: &Session, wait_and_tell: impl Fn() -> F) -> Result<Told>
where
    F: Future<Output = Result<Told>>,
{
    let lost = || session.read(|state| state.lost_stops);
    loop {
        let before = lost().await;
        let told = wait_and_tell().await?;
        if told.report.state != Some(Phase::Running) || lost().await == before {
            return Ok(told);
        }
    }
}
