import java.lang.ref.Reference;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/** A steady 1,000 virtual threads serve, and ever more await a reply. The twin's give up. Needs JDK 21. */
public final class Virtual {
    private static final CountDownLatch NEVER = new CountDownLatch(1);
    private static final Semaphore STARTED = new Semaphore(0);
    private static long patienceSeconds;

    private static void serve() {
        await(Long.MAX_VALUE);
    }

    private static void awaitReply() {
        byte[] body = new byte[8192];
        await(patienceSeconds);
        Reference.reachabilityFence(body);
    }

    private static void await(long seconds) {
        STARTED.release();
        try {
            if (seconds == Long.MAX_VALUE) {
                NEVER.await();
            } else {
                NEVER.await(seconds, TimeUnit.SECONDS);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private static void start(int count, Runnable task) {
        for (int i = 0; i < count; i++) {
            Thread.startVirtualThread(task);
        }
        STARTED.acquireUninterruptibly(count);
    }

    public static void main(String[] args) throws Exception {
        patienceSeconds = Steps.fixed(args) ? 0 : Long.MAX_VALUE;
        start(1000, Virtual::serve);
        Steps.run(() -> start(200, Virtual::awaitReply));
    }
}
