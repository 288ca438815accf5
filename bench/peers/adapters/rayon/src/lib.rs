//! Rayon as an executor for lfx-bench, and the example of a plug-in in Rust.
//!
//! ```sh
//! cargo build --release
//! lfx bench --executor target/release/liblfx_rayon.so
//! ```
//!
//! For a pool of your own, change this file and keep `lfx.rs`.

mod lfx;
mod programs;

use lfx::{text, ChildFn, Executor, Setup, Status, TaskFn};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::ffi::{c_void, CStr, CString};
use std::os::raw::c_char;
use std::ptr::null;
use std::thread::{self, JoinHandle};

/// What lfx's own workers get under the usual `ulimit -s`. Rust's default is 2 MB.
const STACK_BYTES: usize = 8 << 20;

struct Pool {
    rayon: ThreadPool,
    /// Dropping a `ThreadPool` does not wait for its threads, and `destroy` must.
    threads: Vec<JoinHandle<()>>,
}

/// A task's argument, which lfx allows any worker to use.
#[derive(Clone, Copy)]
struct Argument(*mut c_void);

// SAFETY: it is only ever handed back to the function that came with it.
unsafe impl Send for Argument {}

impl Argument {
    /// A closure that named the field would capture the bare pointer, which is not `Send`.
    fn get(self) -> *mut c_void {
        self.0
    }

    fn skip(self, bytes: usize) -> Self {
        Self(self.0.cast::<u8>().wrapping_add(bytes).cast())
    }
}

unsafe extern "C" fn create(setup: &Setup, made: &mut *mut c_void) -> Status {
    let mut threads = Vec::new();
    let built = ThreadPoolBuilder::new()
        .num_threads(setup.workers as usize)
        .spawn_handler(|worker| {
            let builder = thread::Builder::new().stack_size(STACK_BYTES);
            threads.push(builder.spawn(|| worker.run())?);
            Ok(())
        })
        .build();
    match built {
        Ok(rayon) => {
            *made = Box::into_raw(Box::new(Pool { rayon, threads })).cast();
            lfx::OK
        }
        Err(error) => {
            let cause = CString::new(error.to_string()).unwrap_or_default();
            lfx::lfx_bench_explain(setup.message, lfx::NO_THREAD, text!("%s"), cause.as_ptr())
        }
    }
}

unsafe extern "C" fn destroy(pool: *mut c_void) {
    let Pool { rayon, threads } = *Box::from_raw(pool.cast::<Pool>());
    drop(rayon);
    for thread in threads {
        thread.join().expect("a panic aborts");
    }
}

unsafe extern "C" fn submit(pool: *mut c_void, task: TaskFn, argument: *mut c_void) -> Status {
    let pool = &*pool.cast::<Pool>();
    let argument = Argument(argument);
    pool.rayon.spawn(move || task(argument.get()));
    lfx::OK
}

/// `join` keeps its job on the stack, where a scope would allocate one for each child.
#[inline(always)]
unsafe fn call_each(child: ChildFn, first: Argument, size: usize, count: usize) {
    let call = move |argument: Argument| {
        child(argument.get());
    };
    match count {
        1 => call(first),
        2 => {
            let second = first.skip(size);
            rayon::join(move || call(first), move || call(second));
        }
        _ => join_halves(child, first, size, count),
    }
}

/// Apart from `call_each`, so that one or two children cost no call of ours.
unsafe fn join_halves(child: ChildFn, first: Argument, size: usize, count: usize) {
    let half = count / 2;
    let middle = first.skip(half * size);
    rayon::join(
        move || call_each(child, first, size, half),
        move || call_each(child, middle, size, count - half),
    );
}

/// Only tasks call this, so `join` finds the pool from the thread.
unsafe extern "C" fn fork_join(
    _pool: *mut c_void,
    child: ChildFn,
    arguments: *mut c_void,
    size: usize,
    count: usize,
) -> Status {
    call_each(child, Argument(arguments), size, count);
    lfx::OK
}

unsafe extern "C" fn run_program(
    _pool: *mut c_void,
    name: *const c_char,
    size: i64,
    cutoff: i64,
    _serial: bool,
    answer: &mut u64,
) -> Status {
    *answer = match CStr::from_ptr(name).to_bytes() {
        b"fib" => programs::run_fib(size as u64, cutoff as u32),
        _ => programs::run_queens(size as u32, cutoff as u32),
    };
    lfx::OK
}

const PROGRAMS: &[*const c_char] = &[text!("fib"), text!("nqueens"), null()];

extern "C" fn library_version() -> *const c_char {
    text!(env!("LIBRARY_VERSION"))
}

#[export_name = "lfx_executor_plugin"]
static PLUGIN: Executor = Executor {
    name: text!("rayon"),
    summary: text!("Rust's Rayon: ThreadPool::spawn"),
    method: text!(
        "A fork is `join`, by halves. Built with LTO, one codegen unit and `panic=abort`."
    ),
    order: lfx::ORDER_RELAXED,
    progress: lfx::BLOCKING,
    flags: lfx::UNBOUNDED,
    create: Some(create),
    destroy: Some(destroy),
    submit: Some(submit),
    fork_join: Some(fork_join),
    programs: PROGRAMS.as_ptr(),
    run_program: Some(run_program),
    library: text!("rayon"),
    library_version: Some(library_version),
    package: text!("librust-rayon-dev"),
    ..Executor::EMPTY
};
