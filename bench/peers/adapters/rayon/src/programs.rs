//! `fib` and `nqueens` as one would write them for Rayon alone, for `fork = own`.

#[inline(never)]
fn serial_fib(n: u64) -> u64 {
    if n < 2 {
        n
    } else {
        serial_fib(n - 1) + serial_fib(n - 2)
    }
}

/// A call with `n` up to `cutoff` does not fork.
#[inline(always)]
pub fn fib(n: u64, cutoff: u64) -> u64 {
    if n < 2 {
        n
    } else {
        fork_fib(n, cutoff)
    }
}

fn fork_fib(n: u64, cutoff: u64) -> u64 {
    if n <= cutoff {
        return serial_fib(n);
    }
    let (first, second) = rayon::join(move || fib(n - 1, cutoff), move || fib(n - 2, cutoff));
    first + second
}

/// The masks hold the squares of the next row that a queen attacks, along each kind of line.
#[derive(Clone, Copy)]
pub struct Board {
    whole_row: u32,
    cutoff: u32,
    columns: u32,
    left: u32,
    right: u32,
}

impl Board {
    /// A board with at most `cutoff` rows left does not fork.
    pub fn empty(size: u32, cutoff: u32) -> Self {
        Self {
            whole_row: (1 << size) - 1,
            cutoff,
            columns: 0,
            left: 0,
            right: 0,
        }
    }

    fn free_squares(&self) -> u32 {
        self.whole_row & !(self.columns | self.left | self.right)
    }

    /// With a queen on the lowest of `squares`.
    fn place(&self, squares: u32) -> Self {
        let queen = squares & squares.wrapping_neg();
        Self {
            columns: self.columns | queen,
            left: (self.left | queen) << 1,
            right: (self.right | queen) >> 1,
            ..*self
        }
    }

    #[inline(never)]
    fn count_serially(&self) -> u64 {
        let mut solutions = u64::from(self.columns == self.whole_row);
        let mut squares = self.free_squares();
        while squares != 0 {
            solutions += self.place(squares).count_serially();
            squares &= squares - 1;
        }
        solutions
    }

    #[inline(always)]
    pub fn count(&self) -> u64 {
        match self.free_squares() {
            0 => u64::from(self.columns == self.whole_row),
            _ if self.cutoff > 0
                && (self.whole_row & !self.columns).count_ones() <= self.cutoff =>
            {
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
        let (first, rest) = rayon::join(
            move || self.place(squares).count(),
            move || self.fork(others),
        );
        first + rest
    }
}
