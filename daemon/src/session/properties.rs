//! The state machine against a model of adapters, under any order of clients' and adapters' doings.

use std::collections::{BTreeMap, VecDeque};

use dapmcp_protocol::dap::Stopped;
use proptest::prelude::*;

use super::control::{Resumed, Sighting};
use super::history::Reader;
use super::state::{Actor, Effect, State};
use crate::ids::{ClientId, LinkId};
use crate::model::*;

#[derive(Clone, Debug)]
enum Input {
    Look(u64),
    Resume(u64, Move),
    Pause(u64),
    /// So many threads of a running process reach breakpoints, which count or do not.
    Hit {
        link: u32,
        threads: i64,
        counts: bool,
    },
    FinishMove(u32),
    Examined,
    Refuse(u32),
    Timer,
}

fn input() -> impl Strategy<Value = Input> {
    let action =
        proptest::sample::select(&[Move::Continue, Move::Continue, Move::Over, Move::Into, Move::Out][..]);
    prop_oneof![
        4 => (0..2u64).prop_map(Input::Look),
        4 => (0..2u64, action).prop_map(|(client, action)| Input::Resume(client, action)),
        1 => (0..2u64).prop_map(Input::Pause),
        3 => (0..2u32, 1..3i64, any::<bool>()).prop_map(|(link, threads, counts)| Input::Hit { link, threads, counts }),
        2 => (0..2u32).prop_map(Input::FinishMove),
        5 => Just(Input::Examined),
        1 => (0..2u32).prop_map(Input::Refuse),
        1 => Just(Input::Timer),
    ]
}

/// A process that runs, and the move that set it going.
type Running = Option<(u64, Move, i64)>;

#[derive(Default)]
struct World {
    state: State,
    processes: BTreeMap<u32, Running>,
    examining: VecDeque<(LinkId, Stopped)>,
    timers: Vec<u64>,
    journal: Vec<Entry>,
    /// Each hit that counts gets a line of its own, to recognise it by.
    last_line: u32,
    unshown: Vec<(LinkId, u32)>,
}

fn actor(client: u64) -> Actor {
    Actor { client: ClientId(client), name: client.to_string() }
}

impl World {
    fn stop(&mut self, link: u32, thread: i64, reason: &str) {
        self.processes.insert(link, None);
        self.state.stopped(
            LinkId(link),
            Stopped { reason: reason.into(), thread_id: Some(thread), ..Default::default() },
        );
    }

    fn apply(&mut self, input: Input) {
        let running = |link: u32| self.processes[&link];
        match input {
            Input::Look(client) => self
                .state
                .mark_shown(&actor(client), Reader { stop: self.state.stops(), ..Default::default() }),
            Input::Resume(client, action) => {
                let (stop, seen) = (self.state.stop(), self.state.snapshot(ClientId(client)).reader.stop);
                let moved =
                    matches!(self.state.resume(&actor(client), action, None, None), Ok(Resumed::After(_)));
                if let Some(stop) = stop.filter(|_| moved) {
                    assert!(seen >= stop.number, "a stop was left unseen");
                    // A step moves every thread of its process, and the reply had listed the others.
                    let others: Vec<_> = self.state.waiting.iter().map(line_of).collect();
                    let examining = self.examining.iter().any(|(link, _)| *link == stop.link);
                    self.unshown.retain(|(link, line)| {
                        action == Move::Continue || *link != stop.link || others.contains(line) && examining
                    });
                }
            }
            Input::Pause(client) => assert!(self.state.pause(&actor(client)).is_ok()),
            Input::Hit { link, threads, counts } if running(link).is_some() => {
                (1..=threads)
                    .for_each(|thread| self.stop(link, thread, if counts { "counts" } else { "skipped" }));
            }
            Input::FinishMove(link) => {
                running(link)
                    .filter(|(_, action, _)| *action != Move::Continue)
                    .into_iter()
                    .for_each(|(.., thread)| self.stop(link, thread, "step"));
            }
            Input::Refuse(link) => {
                if let Some((epoch, ..)) = running(link).filter(|(epoch, ..)| *epoch > 0) {
                    self.processes.insert(link, None);
                    self.state.move_refused(LinkId(link), epoch, "no");
                }
            }
            Input::Examined => {
                self.examining.pop_front().into_iter().for_each(|(link, event)| self.examined(link, &event))
            }
            Input::Timer => self.timers.pop().into_iter().for_each(|after| self.state.promote(after)),
            Input::Hit { .. } => {}
        }
        self.carry_out();
    }

    fn examined(&mut self, link: LinkId, event: &Stopped) {
        self.last_line += 1;
        let frame = Frame {
            place: Some(Place { file: "a".into(), line: self.last_line }),
            origin: Origin::Project,
            ..Default::default()
        };
        let (reason, wanted) = match event.reason.as_str() {
            "step" => (Reason::Step, false),
            "pause" => (Reason::Pause, true),
            other => (Reason::Breakpoint, other == "counts"),
        };
        self.unshown.extend((event.reason == "counts").then_some((link, self.last_line)));
        let stack = Stack { frames: vec![frame], depth: Some(1), earlier: None };
        let stop = Stop { link, thread_id: event.thread_id.unwrap(), reason, stack, ..Default::default() };
        self.state.settle(link, Sighting { stop, wanted, stepper: None });
    }

    fn carry_out(&mut self) {
        while !self.state.effects.is_empty() {
            for effect in std::mem::take(&mut self.state.effects) {
                match effect {
                    Effect::Move { link, epoch, action, thread } => {
                        assert!(
                            self.processes.insert(link.0, Some((epoch, action, thread))) == Some(None),
                            "a running process was moved"
                        );
                    }
                    Effect::Pause { link, .. } if self.processes[&link.0].is_some() => {
                        self.stop(link.0, 1, "pause")
                    }
                    Effect::Examine { link, event, .. } => self.examining.push_back((link, event)),
                    Effect::PromoteLater(after) => self.timers.push(after),
                    Effect::Journal(entry) => self.journal.push(entry),
                    _ => {}
                }
            }
        }
        if let Some(stop) = self.state.stop() {
            assert!(self.processes[&stop.link.0].is_none(), "a running process is shown as stopped");
            self.unshown.retain(|(_, line)| *line != line_of(&stop));
        }
    }
}

fn line_of(stop: &Stop) -> u32 {
    stop.stack.frames[0].place.as_ref().unwrap().line
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]

    #[test]
    fn no_stop_is_lost_and_no_process_is_forgotten(inputs in proptest::collection::vec(input(), 0..60)) {
        let mut world = World::default();
        for link in 0..2 {
            world.state.link_opened(0, LinkId(link));
            world.state.link_ready(LinkId(link));
            world.processes.insert(link, Some((0, Move::Continue, 1)));
        }
        inputs.into_iter().for_each(|input| world.apply(input));
        // A client that keeps continuing is shown every stop, and then everything runs.
        for _ in 0..20 {
            [Input::Examined, Input::Examined, Input::Timer, Input::Look(0), Input::Resume(0, Move::Continue)].into_iter().for_each(|input| world.apply(input));
        }
        prop_assert_eq!(&world.unshown, &[]);
        prop_assert!(world.processes.values().all(Option::is_some) && world.state.phase() == Phase::Running);
        prop_assert!(world.journal.iter().zip(1..).all(|(entry, seq)| entry.seq == seq));
        prop_assert_eq!(world.journal.iter().filter(|entry| entry.kind == EntryKind::Stop).count() as u64, world.state.stops());
    }
}
