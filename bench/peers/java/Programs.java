import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.RecursiveAction;

/**
 * The workloads fib and nqueens for a ForkJoinPool. A parent forks every child but one, calls that
 * one, and then takes the others in reverse order. It calls a child that nobody has stolen, as
 * RecursiveAction's manual suggests, which spares the atomic write that marks a task done.
 */
final class Programs {
    // The order of bridge_programs in bridge.c.
    static final int FIB = 0, NQUEENS = 1;

    private Programs() {}

    static long runSerially(int program, int size) {
        return program == FIB ? Fib.serial(size) : Queens.serial(Queens.board(size), 0, 0, 0);
    }

    /** A caller that used `invoke` or joined a task might run tasks, and be one worker too many. */
    static long run(ForkJoinPool pool, int program, int size, int cutoff) {
        CompletableFuture<Long> answer = CompletableFuture.supplyAsync(
                () -> program == FIB ? Fib.parallel(size, cutoff)
                                     : Queens.parallel(Queens.board(size), 0, 0, 0, cutoff),
                pool);
        return answer.join();
    }

    @SuppressWarnings("serial")
    private static final class Fib extends RecursiveAction {
        private final int n, cutoff;
        private long answer;

        private Fib(int n, int cutoff) {
            this.n = n;
            this.cutoff = cutoff;
        }

        static long serial(int n) {
            return n < 2 ? n : serial(n - 1) + serial(n - 2);
        }

        static long parallel(int n, int cutoff) {
            if (n < 2) return n;
            if (n <= cutoff) return serial(n);
            // The smaller child: forking the larger one measured slower.
            Fib forked = new Fib(n - 2, cutoff);
            forked.fork();
            long sum = parallel(n - 1, cutoff);
            if (forked.tryUnfork()) return sum + parallel(n - 2, cutoff);
            forked.join();
            return sum + forked.answer;
        }

        @Override
        protected void compute() {
            answer = parallel(n, cutoff);
        }
    }

    /** The masks hold the squares of the next row that a queen attacks, along each kind of line. */
    @SuppressWarnings("serial")
    private static final class Queens extends RecursiveAction {
        private final int board, columns, left, right, cutoff;
        private final Queens forkedBefore;
        private long answer;

        private Queens(int board, int columns, int left, int right, int cutoff, Queens before) {
            this.board = board;
            this.columns = columns;
            this.left = left;
            this.right = right;
            this.cutoff = cutoff;
            forkedBefore = before;
        }

        /** A bit for each column. */
        static int board(int size) {
            return (int) ((1L << size) - 1);
        }

        static long serial(int board, int columns, int left, int right) {
            if (columns == board) return 1;
            long count = 0;
            for (int free = board & ~(columns | left | right); free != 0; free &= free - 1) {
                int queen = Integer.lowestOneBit(free);
                count += serial(board, columns | queen, (left | queen) << 1, (right | queen) >>> 1);
            }
            return count;
        }

        static long parallel(int board, int columns, int left, int right, int cutoff) {
            int rowsLeft = Integer.bitCount(board & ~columns);
            if (rowsLeft <= cutoff) return serial(board, columns, left, right);
            int free = board & ~(columns | left | right);
            if (free == 0) return 0;
            Queens forked = null;
            for (; (free & (free - 1)) != 0; free &= free - 1) {
                int queen = Integer.lowestOneBit(free);
                forked = new Queens(board, columns | queen, (left | queen) << 1,
                        (right | queen) >>> 1, cutoff, forked);
                forked.fork();
            }
            long count =
                    parallel(board, columns | free, (left | free) << 1, (right | free) >>> 1, cutoff);
            for (; forked != null; forked = forked.forkedBefore) {
                if (forked.tryUnfork()) forked.compute();
                else forked.join();
                count += forked.answer;
            }
            return count;
        }

        @Override
        protected void compute() {
            answer = parallel(board, columns, left, right, cutoff);
        }
    }
}
