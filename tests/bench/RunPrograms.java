import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.locks.LockSupport;

/** Runs Programs.java outside a trial, and prints what test_jdk.py checks. */
final class RunPrograms {
    private RunPrograms() {}

    /** A line for each size: the serial answer, then the pool's at each cutoff. */
    private static void printAnswers(int program, int largest) {
        ForkJoinPool pool = new ForkJoinPool(3);
        for (int size = 0; size <= largest; size++) {
            System.out.print(Programs.runSerially(program, size));
            for (int cutoff = 0; cutoff <= size + 1; cutoff++)
                System.out.print(" " + Programs.run(pool, program, size, cutoff));
            System.out.println();
        }
    }

    /** While the only worker is held, a caller that helped would finish the run by itself. */
    private static void printCallersState(int program) throws InterruptedException {
        ForkJoinPool pool = new ForkJoinPool(1);
        CountDownLatch held = new CountDownLatch(1);
        pool.execute(() -> {
            held.countDown();
            while (true) LockSupport.park();
        });
        held.await();
        Thread caller = new Thread(() -> Programs.run(pool, program, 8, 0));
        caller.setDaemon(true);
        caller.start();
        while (caller.isAlive() && caller.getState() != Thread.State.WAITING) Thread.yield();
        System.out.println(caller.getState());
    }

    /** A ForkJoinPool starts its second worker when there is a task to steal. */
    private static void printWorkersStarted(int program) {
        ForkJoinPool pool = new ForkJoinPool(2);
        Programs.run(pool, program, 8, 0);
        System.out.println(pool.getPoolSize());
    }

    public static void main(String[] arguments) throws InterruptedException {
        int program = arguments[0].equals("fib") ? Programs.FIB : Programs.NQUEENS;
        printCallersState(program);
        printWorkersStarted(program);
        printAnswers(program, Integer.parseInt(arguments[1]));
    }
}
