//! `fib` and `nqueens` as one would write them for Rayon alone, for `fork = own`.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

// Not arguments, which every closure would have to capture. Relaxed: they are set before a run's
// first `join`, which publishes them.
static CUTOFF: AtomicU32 = AtomicU32::new(0);
static WHOLE_ROW: AtomicU32 = AtomicU32::new(0);

/// A call with `n` up to `cutoff` does not fork.
pub fn run_fib(n: u64, cutoff: u32) -> u64 {
    CUTOFF.store(cutoff, Relaxed);
    fib(n)
}

/// A board with at most `cutoff` rows left does not fork.
pub fn run_queens(size: u32, cutoff: u32) -> u64 {
    CUTOFF.store(cutoff, Relaxed);
    WHOLE_ROW.store((1 << size) - 1, Relaxed);
    Board::default().count()
}

#[inline(never)]
fn serial_fib(n: u64) -> u64 {
    if n < 2 {
        n
    } else {
        serial_fib(n - 1) + serial_fib(n - 2)
    }
}

#[inline(always)]
fn fib(n: u64) -> u64 {
    if n < 2 {
        n
    } else {
        fork_fib(n)
    }
}

fn fork_fib(n: u64) -> u64 {
    if n <= CUTOFF.load(Relaxed).into() {
        return serial_fib(n);
    }
    let (first, second) = rayon::join(move || fib(n - 1), move || fib(n - 2));
    first + second
}

/// The masks hold the squares of the next row that a queen attacks, along each kind of line.
#[derive(Clone, Copy, Default)]
struct Board {
    columns: u32,
    left: u32,
    right: u32,
}

impl Board {
    fn free_squares(&self) -> u32 {
        WHOLE_ROW.load(Relaxed) & !(self.columns | self.left | self.right)
    }

    /// With a queen on the lowest of `squares`.
    fn place(&self, squares: u32) -> Self {
        let queen = squares & squares.wrapping_neg();
        Self {
            columns: self.columns | queen,
            left: (self.left | queen) << 1,
            right: (self.right | queen) >> 1,
        }
    }

    #[inline(never)]
    fn count_serially(&self) -> u64 {
        let mut solutions = u64::from(self.columns == WHOLE_ROW.load(Relaxed));
        let mut squares = self.free_squares();
        while squares != 0 {
            solutions += self.place(squares).count_serially();
            squares &= squares - 1;
        }
        solutions
    }

    #[inline(always)]
    fn count(&self) -> u64 {
        let cutoff = CUTOFF.load(Relaxed);
        match self.free_squares() {
            0 => u64::from(self.columns == WHOLE_ROW.load(Relaxed)),
            _ if cutoff > 0 && (WHOLE_ROW.load(Relaxed) & !self.columns).count_ones() <= cutoff => {
                self.count_serially()
            }
            squares => self.fork(squares),
        }
    }

    /// One `join` for each child but the last.
    fn fork(&self, squares: u32) -> u64 {
        let others = squares & (squares - 1);
        if others == 0 {
            return self.place(squares).count();
        }
        let (rest, first) = rayon::join(
            move || self.fork(others),
            move || self.place(squares).count(),
        );
        first + rest
    }
}
