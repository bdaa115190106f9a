import java.util.HashMap;
import java.util.Map;

/** Holds a map of small entries, whose dump is large beside their size in the heap. */
public final class Fill {
    private static final Map<Long, Long> MAP = new HashMap<>();

    public static void main(String[] args) throws Exception {
        for (long i = 0; i < 400_000; i++) {
            MAP.put(i + 1000, i + 2000);
        }
        Steps.run(() -> {});
    }
}
