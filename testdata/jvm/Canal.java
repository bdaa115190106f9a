import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;

/**
 * An unbounded channel. A bounded buffer is emptied at once into a second one without a limit, so
 * the first never pushes back and the slow writer falls ever further behind.
 * The twin bounds the second buffer, and its reader stops when both are full.
 */
public final class Canal {
    private static final int READS_PER_STEP = 2000;
    private static final int WRITES_PER_STEP = 200;
    private static final int LIMIT = 256;

    record Barge(long serial, byte[] cargo) {}

    private final BlockingQueue<Barge> upper = new ArrayBlockingQueue<>(LIMIT);
    private final BlockingQueue<Barge> lower;
    private final Semaphore turns = new Semaphore(0);
    private final Semaphore done = new Semaphore(0);
    private long serial;

    private Canal(boolean fixed) {
        lower = fixed ? new LinkedBlockingQueue<>(LIMIT) : new LinkedBlockingQueue<>();
    }

    private void unload() {
        try {
            while (true) {
                turns.acquire();
                lower.take();
                done.release();
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private void step() {
        for (int i = 0; i < READS_PER_STEP; i++) {
            while (!upper.isEmpty() && lower.remainingCapacity() > 0) {
                lower.add(upper.remove());
            }
            if (upper.remainingCapacity() > 0) {
                upper.add(new Barge(serial++, Steps.bytes(4096)));
            }
        }
        turns.release(WRITES_PER_STEP);
        done.acquireUninterruptibly(WRITES_PER_STEP);
    }

    public static void main(String[] args) throws Exception {
        Canal canal = new Canal(Steps.fixed(args));
        new Thread(canal::unload, "dock").start();
        Steps.run(canal::step);
    }
}
