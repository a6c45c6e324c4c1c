//! Runs the core on a thread pool, while R's own thread watches for Ctrl-C, shows progress and
//! answers for a survey.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{channel, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use calibins_core::{memory, Answer, Failure, Question, Result, Runner};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::interrupts::listen;
use crate::reserve;

/// Below this many cheap steps, waking the threads costs more than they save.
const THREADED_WORK: usize = 60_000;

const ROOM_FOR_THREADS: usize = 256 << 20;
const LISTEN_EVERY: Duration = Duration::from_millis(40);

/// A pool of `threads` threads; 0 means one for each core. `None` if the system refuses them.
fn pool(threads: usize) -> Option<Arc<ThreadPool>> {
    static CURRENT: Mutex<Option<(u32, usize, Arc<ThreadPool>)>> = Mutex::new(None);
    let mut current = CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    match &*current {
        Some((owner, size, pool)) if (*owner, *size) == (process, threads) => {
            return Some(pool.clone())
        }
        // A forked child inherits the pool without its threads, so must neither use nor end it.
        Some((owner, ..)) if *owner != process => std::mem::forget(current.take()),
        _ => {}
    }
    // A thread that gets its stack but not the few bytes that it needs next ends the process. So
    // there must be room to spare, and all must have started before a job can take that room.
    std::hint::black_box(memory::with_capacity::<u8>(ROOM_FOR_THREADS).ok()?);
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = Arc::new(pool.ok()?);
    pool.broadcast(|_| ());
    *current = Some((process, threads, pool.clone()));
    Some(pool)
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
        return run_here(job);
    }
    run_answering(threads, |_| Err(Failure::Survey), |_, runner| job(runner))
}

/// Runs `job` on R's own thread, which listens between its steps.
fn run_here<T>(job: impl FnOnce(Runner) -> Result<T>) -> Result<T> {
    let state = Mutex::new((Instant::now(), false));
    let stop = || {
        let (listened, stopped) = &mut *state.lock().unwrap_or_else(PoisonError::into_inner);
        if !*stopped && listened.elapsed() > LISTEN_EVERY {
            (*stopped, *listened) = (listen(), Instant::now());
        }
        *stopped || reserve::is_spent()
    };
    job(Runner::serial(&stop))
}

/// Lends the core a function that only this thread may call.
struct OnThisThread<F>(F);

// SAFETY: it is only given to a job of `run_here()`, whose runner never leaves the thread.
unsafe impl<F> Sync for OnThisThread<F> {}

impl<F: Fn(Question) -> Result<Answer>> OnThisThread<F> {
    fn ask(&self, question: Question) -> Result<Answer> {
        self.0(question)
    }
}

/// Runs `job` on the pool. Its questions are put to `answer` on this thread, the only one that may
/// call R.
pub fn run_answering<T: Send>(
    threads: i32,
    answer: impl Fn(Question) -> Result<Answer>,
    job: impl FnOnce(&Ask, Runner) -> Result<T> + Send,
) -> Result<T> {
    let Some(pool) = pool(threads as usize) else {
        let answer = OnThisThread(answer);
        return run_here(|runner| job(&|question| answer.ask(question), runner));
    };
    let stop = &AtomicBool::new(false);
    let ((sender, receiver), mut failure) = (channel(), None);
    let result = pool.in_place_scope(|scope| {
        scope.spawn(move |_| {
            let ask = |question| {
                let (reply, answered) = channel();
                drop(sender.send(Message::Asked(question, reply)));
                answered.recv().unwrap_or(Err(Failure::Survey))
            };
            let stop = || stop.load(Ordering::Relaxed) || reserve::is_spent();
            drop(sender.send(Message::Finished(job(&ask, Runner::threaded(&stop)))));
        });
        let (receiver, mut listened) = (receiver, Instant::now());
        loop {
            if listened.elapsed() >= LISTEN_EVERY && !stop.load(Ordering::Relaxed) {
                stop.store(listen(), Ordering::Relaxed);
                listened = Instant::now();
            }
            match receiver.recv_timeout(LISTEN_EVERY) {
                Ok(Message::Finished(result)) => return Some(result),
                Ok(Message::Asked(..)) if stop.load(Ordering::Relaxed) => {}
                Ok(Message::Asked(question, reply)) => {
                    let answered = answer(question);
                    stop.store(answered.is_err(), Ordering::Relaxed);
                    failure = answered.as_ref().err().cloned();
                    drop(reply.send(answered));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return None,
            }
        }
    });
    if stop.load(Ordering::Relaxed) {
        return Err(failure.unwrap_or(Failure::Interrupted));
    }
    result.expect("a job that panics is resumed by its scope")
}
