//! Tells whether a program has run out of work, from what Linux's `/proc` says of its threads.

use std::fs;
use std::time::Duration;

/// How long all threads must stay asleep for the program to count as idle.
const IDLE_TIME: Duration = Duration::from_millis(1);
/// How long a program gets to finish its work where `/proc` does not tell.
const BLIND_PAUSE: Duration = Duration::from_millis(30);
/// How many turns this thread's other tasks get to answer what the program has sent them. A request
/// passes through several tasks before its answer is on the wire.
const TURNS_FOR_SERVERS: usize = 8;

/// The processes of one program.
pub(crate) struct Activity {
    pub(super) processes: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    Running,
    /// Every thread is asleep. Together they have stopped running this many times.
    Asleep {
        context_switches: u64,
    },
}

impl Activity {
    /// Waits for a moment, and returns whether the program slept through all of it.
    pub async fn stays_idle(&self) -> bool {
        let Some(before) = self.read() else {
            tokio::time::sleep(BLIND_PAUSE).await;
            return true;
        };
        tokio::time::sleep(IDLE_TIME).await;
        if before == Reading::Running {
            return false;
        }
        for _ in 0..TURNS_FOR_SERVERS {
            tokio::task::yield_now().await;
        }
        self.read() == Some(before)
    }

    /// Returns `None` if no thread could be read.
    fn read(&self) -> Option<Reading> {
        let mut context_switches = None;
        for process in &self.processes {
            let threads = fs::read_dir(format!("/proc/{process}/task"));
            for thread in threads.into_iter().flatten().flatten() {
                // A thread may end while the others are being read.
                let Ok(status) = fs::read_to_string(thread.path().join("status")) else {
                    continue;
                };
                if matches!(field(&status, "State:")?, "R" | "D") {
                    return Some(Reading::Running);
                }
                let switches: u64 = field(&status, "voluntary_ctxt_switches:")?.parse().ok()?;
                *context_switches.get_or_insert(0) += switches;
            }
        }
        context_switches.map(|context_switches| Reading::Asleep { context_switches })
    }
}

/// Returns the first word after `name` in a thread's `status` file.
fn field<'a>(status: &'a str, name: &str) -> Option<&'a str> {
    let value = status.lines().find_map(|line| line.strip_prefix(name))?;
    value.split_whitespace().next()
}
