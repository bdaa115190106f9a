import java.util.ArrayList;
import java.util.List;

/** A list under a ClassValue grows. The JVM keeps it in a field that a dump leaves out. The twin clears it. */
public final class PerClass {
    private static final ClassValue<List<byte[]>> SEEN = new ClassValue<>() {
        @Override
        protected List<byte[]> computeValue(Class<?> type) {
            return new ArrayList<>();
        }
    };

    public static void main(String[] args) throws Exception {
        Steps.run(() -> {
            if (Steps.fixed(args)) {
                SEEN.get(String.class).clear();
            }
            for (int i = 0; i < 100; i++) {
                SEEN.get(String.class).add(new byte[32 << 10]);
            }
        });
    }
}
