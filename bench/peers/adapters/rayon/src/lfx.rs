//! `<lfx/bench/executor.h>` in Rust, as far as `fork_join`. The header has the contract.
//!
//! lfx's structs only ever grow at their end, so a copy that stops early stays valid.

use std::ffi::c_void;
use std::os::raw::{c_char, c_int};
use std::{mem::size_of, ptr::null};

pub type Status = c_int;
pub const OK: Status = 0;
pub const NO_THREAD: Status = 10;

pub const ORDER_RELAXED: c_int = 3;
pub const BLOCKING: c_int = 0;
pub const UNBOUNDED: u32 = 1 << 1;

pub type TaskFn = unsafe extern "C" fn(*mut c_void);
pub type ChildFn = unsafe extern "C" fn(*mut c_void) -> c_int;

/// Makes a C string of a literal.
macro_rules! text {
    ($literal:expr) => {
        concat!($literal, "\0").as_ptr().cast()
    };
}
pub(crate) use text;

extern "C" {
    /// Writes the cause of a failure, and returns `status`. lfx-bench defines it.
    pub fn lfx_bench_explain(
        message: *mut c_void,
        status: Status,
        format: *const c_char,
        ...
    ) -> Status;
}

/// The start of `lfx_executor_setup`.
#[repr(C)]
pub struct Setup {
    pub struct_size: usize,
    pub workers: c_int,
    pub capacity: usize,
    pub reject: bool,
    pub options: *const i64,
    pub message: *mut c_void,
}

/// The start of `lfx_executor`. Fields that this plug-in leaves out are untyped.
#[repr(C)]
pub struct Executor {
    pub version: u32,
    pub struct_size: u32,
    pub name: *const c_char,
    pub summary: *const c_char,
    pub order: c_int,
    pub progress: c_int,
    pub flags: u32,
    pub create: Option<unsafe extern "C" fn(&Setup, &mut *mut c_void) -> Status>,
    pub destroy: Option<unsafe extern "C" fn(*mut c_void)>,
    pub submit: Option<unsafe extern "C" fn(*mut c_void, TaskFn, *mut c_void) -> Status>,
    pub options: *const c_void,
    pub method: *const c_char,
    pub attach: *const c_void,
    pub begin: *const c_void,
    pub submit_bulk: *const c_void,
    pub pool_size: *const c_void,
    pub library: *const c_char,
    pub library_version: Option<extern "C" fn() -> *const c_char>,
    pub package: *const c_char,
    pub stand_in: *const c_void,
    pub warmup_ns: i64,
    pub submit_run: *const c_void,
    pub round_trips: *const c_void,
    pub start_chain: *const c_void,
    pub pump: *const c_void,
    pub compile_ms: *const c_void,
    pub runtime_flags: *const c_void,
    pub fork_join:
        Option<unsafe extern "C" fn(*mut c_void, ChildFn, *mut c_void, usize, usize) -> Status>,
    pub submit_keyed: *const c_void,
    pub programs: *const *const c_char,
    pub run_program: Option<
        unsafe extern "C" fn(*mut c_void, *const c_char, i64, i64, bool, &mut u64) -> Status,
    >,
}

// SAFETY: its pointers lead only to constants.
unsafe impl Sync for Executor {}

impl Executor {
    /// The version and the size, with every other field zero.
    pub const EMPTY: Self = Self {
        version: 1,
        struct_size: size_of::<Self>() as u32,
        name: null(),
        summary: null(),
        order: 0,
        progress: 0,
        flags: 0,
        create: None,
        destroy: None,
        submit: None,
        options: null(),
        method: null(),
        attach: null(),
        begin: null(),
        submit_bulk: null(),
        pool_size: null(),
        library: null(),
        library_version: None,
        package: null(),
        stand_in: null(),
        warmup_ns: 0,
        submit_run: null(),
        round_trips: null(),
        start_chain: null(),
        pump: null(),
        compile_ms: null(),
        runtime_flags: null(),
        fork_join: None,
        submit_keyed: null(),
        programs: null(),
        run_program: None,
    };
}
