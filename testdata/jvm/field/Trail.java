import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Tasks add to a thread-local list on pooled threads. The twin removes it after each task. */
public final class Trail {
    private static final ThreadLocal<List<byte[]>> CRUMBS = ThreadLocal.withInitial(ArrayList::new);

    public static void main(String[] args) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(4);
        Steps.run(() -> {
            for (int i = 0; i < 400; i++) {
                pool.submit(() -> {
                    CRUMBS.get().add(new byte[4096]);
                    if (Steps.fixed(args)) {
                        CRUMBS.remove();
                    }
                }).get();
            }
        });
    }
}
