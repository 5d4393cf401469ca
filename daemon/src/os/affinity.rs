//! Holds processes to one core for a while. Threads that only ever take turns are then spared waking
//! another core at each turn. Linux only; elsewhere it does nothing.

use crate::model::ProcessId;

/// Dropping it gives the processes their cores back.
pub struct Confinement {
    #[cfg(target_os = "linux")]
    held: Vec<(ProcessId, rustix::thread::CpuSet)>,
}

#[cfg(target_os = "linux")]
mod linux {
    use rustix::thread::{CpuSet, Pid, sched_getaffinity, sched_setaffinity};

    use super::{Confinement, ProcessId};
    use crate::os::{procfs, table};

    impl Confinement {
        /// To the core that the first of them last ran on.
        pub fn new(processes: &[ProcessId]) -> Option<Self> {
            let (core, mut one) = (last_core(processes.first()?.pid)?, CpuSet::new());
            one.set(core);
            let confine = |process: &ProcessId| {
                let before = sched_getaffinity(Some(Pid::from_raw(process.pid.try_into().ok()?)?)).ok()?;
                (before.count() > 1 && before.is_set(core)).then(|| allow(*process, &one))?;
                Some((*process, before))
            };
            Some(Self { held: processes.iter().filter_map(confine).collect() })
        }
    }

    impl Drop for Confinement {
        fn drop(&mut self) {
            self.held.iter().for_each(|(process, before)| allow(*process, before));
        }
    }

    fn last_core(pid: u32) -> Option<usize> {
        const PROCESSOR: usize = 39;
        let core = usize::try_from(procfs::stat(pid, PROCESSOR)?).ok()?;
        (core < CpuSet::MAX_CPU).then_some(core)
    }

    fn allow(process: ProcessId, cores: &CpuSet) {
        let threads =
            table::is_alive(process).then(|| std::fs::read_dir(format!("/proc/{}/task", process.pid)));
        for thread in threads.into_iter().flatten().flatten().flatten() {
            if let Some(id) = thread.file_name().to_str().and_then(|id| Pid::from_raw(id.parse().ok()?)) {
                let _ = sched_setaffinity(Some(id), cores);
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Confinement {
    pub fn new(_processes: &[ProcessId]) -> Option<Self> {
        None
    }
}
