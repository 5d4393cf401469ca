//! Decides how a run ended, from what its program, adapter and connections have done. Adapters
//! disagree on which of `exited`, `terminated` and a closed connection they send, and in what order.

use std::time::Duration;

use crate::model::Exit;

#[derive(Clone, Debug, PartialEq)]
pub enum Life {
    Alive,
    Over(Exit),
}

/// A request to end a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Parting {
    pub kill: bool,
    /// For the history and the reply.
    pub words: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    pub parting: Option<Parting>,
    /// Only for a program that the daemon started.
    pub program: Option<Life>,
    pub pid: Option<u32>,
    pub adapter_exit: Option<Exit>,
    /// The adapter's resident bytes, once they pass the ceiling.
    pub adapter_memory: Option<u64>,
    /// What the first connection said and did.
    pub exited: Option<Exit>,
    pub terminated: bool,
    pub closed: bool,
    /// Other connections that are open.
    pub children: usize,
    pub had_children: bool,
}

#[derive(Debug, PartialEq)]
pub enum Fate {
    Parted(Parting),
    /// As the operating system told us.
    Exited(Exit),
    /// As the adapter told us.
    Reported(Exit),
    AdapterLost,
    AdapterTooLarge(u64),
}

impl Facts {
    /// What the end is, if nothing more is learnt within the time given.
    pub fn fate(&self) -> Option<(Fate, Duration)> {
        let after = |fate, milliseconds| Some((fate, Duration::from_millis(milliseconds)));
        let said_goodbye = self.terminated || self.exited.is_some();
        let reported = Fate::Reported(self.exited.clone().unwrap_or(Exit::Unknown));
        if let Some(parting) = &self.parting {
            return after(Fate::Parted(parting.clone()), 0);
        }
        if let Some(bytes) = self.adapter_memory {
            return after(Fate::AdapterTooLarge(bytes), 0);
        }
        match &self.program {
            _ if self.closed && !said_goodbye => after(Fate::AdapterLost, 0),
            // A child that is being debugged keeps the debug session alive after its parent.
            _ if self.children > 0 && self.adapter_exit.is_none() => None,
            Some(Life::Over(exit)) => after(Fate::Exited(exit.clone()), if said_goodbye { 0 } else { 200 }),
            _ if self.adapter_exit.is_some() && !said_goodbye => after(Fate::AdapterLost, 500),
            Some(Life::Alive) => None,
            None if self.exited.is_some() && (self.terminated || self.closed) => after(reported, 0),
            None if said_goodbye => after(reported, 300),
            None => None,
        }
    }
}
