import java.util.concurrent.locks.LockSupport;
import org.jboss.threads.EnhancedQueueExecutor;
import org.jboss.threads.Version;

/** JBoss Threads' EnhancedQueueExecutor, for jboss.c. It is compiled only if that library is found. */
final class JbossPool {
    private static final String PREFIX = "jboss.threads.eqe.";
    private static final int UNBOUNDED = Integer.MAX_VALUE;

    /** What the executor's handler, which is given only a wrapper of the task, tells a submitter. */
    private static final class Submitter {
        boolean refused, retrying;
    }

    private final ThreadLocal<Submitter> submitters = ThreadLocal.withInitial(Submitter::new);
    private final EnhancedQueueExecutor executor;
    private final int fullYields;
    private final long fullSleepNs;

    private JbossPool(int workers, int capacity, boolean reject, int fullYields, long fullSleepNs) {
        this.fullYields = fullYields;
        this.fullSleepNs = fullSleepNs;
        executor = new EnhancedQueueExecutor.Builder()
                .setMaximumPoolSize(workers)
                .setCorePoolSize(workers)
                .setMaximumQueueSize(capacity)
                .setThreadFactory(Harness.PoolWorker::new)
                .setHandoffExecutor(reject ? this::refuse : this::waitForRoom)
                .setRegisterMBean(false)
                .build();
    }

    /** Cheaper than an exception, to which the executor would add one of its own. */
    private void refuse(Runnable task) {
        submitters.get().refused = true;
    }

    private boolean takeRefusal() {
        Submitter self = submitters.get();
        boolean refused = self.refused;
        self.refused = false;
        return refused;
    }

    /** The executor has no way to wait, so this polls. A retry that fails comes here again. */
    private void waitForRoom(Runnable task) {
        Submitter self = submitters.get();
        if (self.retrying) {
            self.refused = true;
            return;
        }
        self.retrying = true;
        long attempts = 0;
        do {
            if (attempts++ < fullYields) Thread.yield();
            else LockSupport.parkNanos(fullSleepNs);
            executor.execute(task);
        } while (takeRefusal());
        self.retrying = false;
    }

    /** The record names the version that the build saw, so no other may run. */
    private static void requireVersion(String built) {
        String found;
        try {
            found = Version.getVersionString();
        } catch (NoClassDefFoundError absent) {
            throw new IllegalStateException("JBoss Threads is gone: install libjboss-threads-java");
        }
        if (!found.equals(built))
            throw new IllegalStateException("JBoss Threads is now " + found + ", and was " + built
                    + " when lfx was configured: reconfigure and rebuild lfx");
    }

    /** The library reads its properties only once, which is enough: a process runs one cell. */
    static void create(String version, int workers, int capacity, boolean reject, int spins,
            int yields, int fullYields, long fullSleepNs) {
        System.setProperty("jboss.log-version", "false");
        requireVersion(version);
        System.getProperties().putIfAbsent(PREFIX + "statistics", "false");
        System.setProperty(PREFIX + "unlimited-queue", Boolean.toString(capacity == UNBOUNDED));
        System.setProperty(PREFIX + "park-spins", Integer.toString(spins));
        System.setProperty(PREFIX + "park-yields", Integer.toString(yields));
        JbossPool pool = new JbossPool(workers, capacity, reject, fullYields, fullSleepNs);
        pool.executor.prestartAllCoreThreads();
        Harness.use(pool.executor, reject && capacity != UNBOUNDED ? pool::takeRefusal : null);
    }
}
