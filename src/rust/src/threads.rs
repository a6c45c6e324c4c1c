//! Runs the core on a thread pool, while R's own thread watches for Ctrl-C and answers for a survey.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{channel, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use calibins_core::data::{Answer, Question};
use calibins_core::{Failure, Result, Runner};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Below this many cheap steps, waking the threads costs more than they save.
const THREADED_WORK: usize = 60_000;

extern "C" {
    fn R_CheckUserInterrupt();
    fn R_ToplevelExec(function: unsafe extern "C" fn(*mut c_void), data: *mut c_void) -> i32;
}

fn interrupted() -> bool {
    unsafe extern "C" fn check(_: *mut c_void) {
        R_CheckUserInterrupt();
    }
    // SAFETY: this is R's thread, and R_ToplevelExec keeps R's jump from crossing Rust frames.
    unsafe { R_ToplevelExec(check, std::ptr::null_mut()) == 0 }
}

/// A pool of `threads` threads; 0 means one for each core.
fn pool(threads: usize) -> Result<Arc<ThreadPool>> {
    static CURRENT: Mutex<Option<(u32, usize, Arc<ThreadPool>)>> = Mutex::new(None);
    let mut current = CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    match &*current {
        Some((owner, size, pool)) if (*owner, *size) == (process, threads) => {
            return Ok(pool.clone())
        }
        // A forked child inherits the pool without its threads, so must neither use nor end it.
        Some((owner, ..)) if *owner != process => std::mem::forget(current.take()),
        _ => {}
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = Arc::new(pool.map_err(|_| Failure::OutOfMemory)?);
    *current = Some((process, threads, pool.clone()));
    Ok(pool)
}

pub type Ask<'a> = dyn Fn(Question) -> Result<Answer> + Sync + 'a;

enum Message<T> {
    Finished(Result<T>),
    Asked(Question, Sender<Result<Answer>>),
}

/// Runs `job`, which takes about `work` cheap steps.
pub fn run<T: Send>(
    threads: i32,
    work: usize,
    job: impl FnOnce(Runner) -> Result<T> + Send,
) -> Result<T> {
    if work < THREADED_WORK {
        return job(Runner::SERIAL);
    }
    run_answering(threads, |_| Err(Failure::Survey), |_, runner| job(runner))
}

/// Runs `job` on the pool. Its questions are put to `answer` on this thread, the only one that may
/// call R.
pub fn run_answering<T: Send>(
    threads: i32,
    answer: impl Fn(Question) -> Result<Answer>,
    job: impl FnOnce(&Ask, Runner) -> Result<T> + Send,
) -> Result<T> {
    let stop = &AtomicBool::new(false);
    let (sender, receiver) = channel();
    let result = pool(threads as usize)?.in_place_scope(|scope| {
        scope.spawn(move |_| {
            let ask = |question| {
                let (reply, answered) = channel();
                drop(sender.send(Message::Asked(question, reply)));
                answered.recv().unwrap_or(Err(Failure::Survey))
            };
            drop(sender.send(Message::Finished(job(&ask, Runner::threaded(stop)))));
        });
        let receiver = receiver;
        loop {
            match receiver.recv_timeout(Duration::from_millis(40)) {
                Ok(Message::Finished(result)) => return Some(result),
                Ok(Message::Asked(..)) if stop.load(Ordering::Relaxed) => {}
                Ok(Message::Asked(question, reply)) => {
                    let answered = answer(question);
                    stop.fetch_or(matches!(answered, Err(Failure::Interrupted)), Ordering::Relaxed);
                    drop(reply.send(answered));
                }
                Err(RecvTimeoutError::Timeout) => {
                    _ = stop.fetch_or(interrupted(), Ordering::Relaxed)
                }
                Err(RecvTimeoutError::Disconnected) => return None,
            }
        }
    });
    if stop.load(Ordering::Relaxed) {
        return Err(Failure::Interrupted);
    }
    result.expect("a job that panics is resumed by its scope")
}
