//! The `schedbench` program. `program` lists the subcommands and calls the chosen one. Each
//! subcommand has a file with its flags and a `run` function; the other files hold flags and
//! terminal output that several of them share.

mod calibrate;
mod compare;
mod completions;
mod criteria;
mod exit;
mod explain;
mod extender;
mod init;
mod list;
mod live;
mod output;
mod panics;
mod program;
mod progress_bar;
mod publish;
mod report;
mod run;
mod selection;
mod signals;
mod snapshot;
mod validate;
mod verify;

use self::exit::Exit;
pub use self::program::main;
