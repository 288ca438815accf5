import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinTask;
import java.util.concurrent.ForkJoinWorkerThread;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionHandler;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.BooleanSupplier;

/**
 * The JDK's executors, and the per-task loops that drive any executor in Java, called from bridge.c.
 * Tasks write to the same checksums as tasks in C do, so the window, the throttle and the check are
 * the harness's own.
 */
final class Harness {
    // These repeat jdk.c and <lfx/bench.h>. A test compares them, and the two functions below.
    private static final int LINKED = 0, ARRAY = 1, HANDOFF = 2;
    static final long NEXT_ID = 1L << 16;
    static final int CHECKSUM_BYTES = 16, CHECKSUM_SUM = 8;
    static final int PHASE_STOPPING = 4;

    /** lfx_bench_steps in C. */
    static long stepsFrom(long value, long count) {
        for (long step = count; step > 0; step--) value = value * value + 1;
        return value;
    }

    /** lfx_scramble in C. */
    static long scramble(long value) {
        long hash = value * 0x9e3779b97f4a7c15L;
        hash = (hash ^ (hash >>> 32)) * 0xd6e8feb86659fd93L;
        return hash ^ (hash >>> 32);
    }

    /** Longs between two values that must not share a cache line. */
    private static final int APART = 16;

    private static final VarHandle LONGS =
            MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.nativeOrder());
    private static final VarHandle INTS =
            MethodHandles.byteBufferViewVarHandle(int[].class, ByteOrder.nativeOrder());

    // Set before a trial's tasks are submitted.
    private static ExecutorService pool;
    private static BooleanSupplier refusal;
    private static ByteBuffer phase;
    private static AtomicLongArray replies;
    private static long key, steps, chainEnd;
    private static boolean empty, uniform;

    private Harness() {}

    private static native void call(long function, long id);

    private static native long nextArrival(long function, long context, boolean accepted);

    private static native void performWork(long id);

    private static native ByteBuffer checksums();

    private static final class WorkerState {
        final ByteBuffer checksums = checksums().order(ByteOrder.nativeOrder());
        final long[] carried = new long[2 * APART];
    }

    static final class PoolWorker extends Thread {
        WorkerState state;

        PoolWorker(Runnable body) {
            super(body);
        }
    }

    private static final class ForkJoinWorker extends ForkJoinWorkerThread {
        WorkerState state;

        ForkJoinWorker(ForkJoinPool owner) {
            super(owner);
        }
    }

    /** A field of the thread, which is cheaper than a ThreadLocal. */
    private static WorkerState workerState() {
        Thread thread = Thread.currentThread();
        if (thread instanceof PoolWorker) {
            PoolWorker worker = (PoolWorker) thread;
            if (worker.state == null) worker.state = new WorkerState();
            return worker.state;
        }
        ForkJoinWorker worker = (ForkJoinWorker) thread;
        if (worker.state == null) worker.state = new WorkerState();
        return worker.state;
    }

    private static int source(long id) {
        return (int) (id & (NEXT_ID - 1));
    }

    private static boolean stopping() {
        return (int) INTS.getOpaque(phase, 0) == PHASE_STOPPING;
    }

    private static void work(WorkerState state, long id) {
        if (!uniform) {
            performWork(id);
            return;
        }
        state.carried[APART] = stepsFrom(state.carried[APART], steps);
    }

    private static void done(WorkerState state, long id) {
        long hash = scramble(id ^ key);
        ByteBuffer checksums = state.checksums;
        int offset = source(id) * CHECKSUM_BYTES;
        checksums.putLong(offset + CHECKSUM_SUM, checksums.getLong(offset + CHECKSUM_SUM) + hash);
        LONGS.setRelease(checksums, offset, checksums.getLong(offset) + 1);
    }

    /** Already a ForkJoinTask, so that ForkJoinPool needs no wrapper around it. */
    @SuppressWarnings("serial")
    private abstract static class Task extends ForkJoinTask<Void> implements Runnable {
        final long id;
        boolean rejected;

        Task(long id) {
            this.id = id;
        }

        /** Nobody joins a task, so this spares the pool the atomic write that marks it done. */
        @Override
        protected final boolean exec() {
            run();
            return false;
        }

        @Override
        public final Void getRawResult() {
            return null;
        }

        @Override
        protected final void setRawResult(Void unused) {}
    }

    @SuppressWarnings("serial")
    private static final class Counted extends Task {
        Counted(long id) {
            super(id);
        }

        @Override
        public void run() {
            WorkerState state = workerState();
            if (!empty && !stopping()) work(state, id);
            done(state, id);
        }
    }

    @SuppressWarnings("serial")
    private static final class Answer extends Task {
        Answer(long id) {
            super(id);
        }

        @Override
        public void run() {
            WorkerState state = workerState();
            if (!empty) work(state, id);
            replies.setOpaque((source(id) + 1) * APART, id);
            done(state, id);
        }
    }

    @SuppressWarnings("serial")
    private static final class Step extends Task {
        Step(long id) {
            super(id);
        }

        @Override
        public void run() {
            WorkerState state = workerState();
            if (!empty && !stopping()) work(state, id);
            done(state, id);
            if (stopping()) call(chainEnd, id);
            else pool.execute(new Step(id + NEXT_ID));
        }
    }

    @SuppressWarnings("serial")
    private static final class Native extends Task {
        final long function;

        Native(long function, long id) {
            super(id);
            this.function = function;
        }

        @Override
        public void run() {
            call(function, id);
        }
    }

    private static void waitForRoom(Runnable task, ThreadPoolExecutor executor) {
        try {
            executor.getQueue().put(task);
        } catch (InterruptedException interruption) {
            throw new IllegalStateException(interruption);
        }
    }

    /** Cheaper than the exception that the default policy throws. */
    private static void refuse(Runnable task, ThreadPoolExecutor executor) {
        ((Task) task).rejected = true;
    }

    static void create(int kind, int workers, int capacity, boolean reject, boolean fifo) {
        BlockingQueue<Runnable> queue;
        if (kind == LINKED) {
            queue = new LinkedBlockingQueue<>(capacity);
        } else if (kind == ARRAY) {
            queue = new ArrayBlockingQueue<>(capacity);
        } else if (kind == HANDOFF) {
            queue = new SynchronousQueue<>();
        } else {
            // A worker that blocks in a join gets no spare thread, and that is no error.
            use(new ForkJoinPool(workers, ForkJoinWorker::new, null, fifo, workers, workers, 1,
                    saturated -> true, 2, TimeUnit.DAYS), null);
            return;
        }
        RejectedExecutionHandler whenFull = reject ? Harness::refuse : Harness::waitForRoom;
        ThreadPoolExecutor executor = new ThreadPoolExecutor(
                workers, workers, 0, TimeUnit.SECONDS, queue, PoolWorker::new, whenFull);
        executor.prestartAllCoreThreads();
        use(executor, null);
    }

    /**
     * An executor that refuses tasks and cannot mark them gives `lastWasRefused`, which answers for
     * the calling thread's last task. For any other it is null.
     */
    static void use(ExecutorService executor, BooleanSupplier lastWasRefused) {
        pool = executor;
        refusal = lastWasRefused;
    }

    static void destroy() throws InterruptedException {
        pool.shutdown();
        // EnhancedQueueExecutor's wait may end early.
        while (!pool.isTerminated()) pool.awaitTermination(1, TimeUnit.DAYS);
        pool = null;
    }

    static void bind(ByteBuffer trialPhase, int sources, long ledgerKey, boolean emptyTasks,
            boolean uniformTasks, long stepsPerTask) {
        phase = trialPhase;
        replies = new AtomicLongArray((sources + 2) * APART);
        key = ledgerKey;
        empty = emptyTasks;
        uniform = uniformTasks;
        steps = stepsPerTask;
    }

    static boolean submit(long function, long id) {
        Task task = new Native(function, id);
        pool.execute(task);
        return !(refusal == null ? task.rejected : refusal.getAsBoolean());
    }

    static void submitRun(long firstId, long count) {
        ExecutorService executor = pool;
        for (long i = 0; i < count; i++) executor.execute(new Counted(firstId + i * NEXT_ID));
    }

    private static long roundTrip(long id, long patience) {
        int reply = (source(id) + 1) * APART;
        long start = System.nanoTime();
        pool.execute(new Answer(id));
        boolean yielding = false;
        for (int spins = 1; replies.getOpaque(reply) < id; spins++) {
            if (yielding) Thread.yield();
            else if (spins % 64 == 0) yielding = System.nanoTime() - start > patience;
            else Thread.onSpinWait();
        }
        return System.nanoTime() - start;
    }

    static void roundTrips(long firstId, long patience, ByteBuffer latencies) {
        for (int i = 0; i < latencies.capacity() / Long.BYTES; i++)
            LONGS.set(latencies, i * Long.BYTES, roundTrip(firstId + i * NEXT_ID, patience));
    }

    static void startChain(long firstId, long onEnd) {
        chainEnd = onEnd;
        pool.execute(new Step(firstId));
    }

    static void pump(long next, long context, long function) {
        long id = nextArrival(next, context, true);
        while (id != 0) id = nextArrival(next, context, submit(function, id));
    }

    static long runProgram(int program, int size, int cutoff, boolean serial) {
        if (serial) return Programs.runSerially(program, size);
        return Programs.run((ForkJoinPool) pool, program, size, cutoff);
    }

    static long compileMs() {
        var compiler = ManagementFactory.getCompilationMXBean();
        return compiler == null ? 0 : compiler.getTotalCompilationTime();
    }
}
