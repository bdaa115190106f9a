import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.LinkedBlockingQueue;

/**
 * BigDump OBJECTS DEPTH [FILE] holds about OBJECTS objects in linked queues of DEPTH items each.
 * With FILE, which must end in .hprof and not exist, it dumps its heap there and exits. Without
 * it, each step adds one queue.
 */
public final class BigDump {
    private static final int OBJECTS_PER_ITEM = 3; // the queue's node, the item and its bytes
    private static final int OBJECTS_PER_QUEUE = 8; // itself, its head, its count, its locks and conditions

    record Item(long serial, byte[] body) {}

    private static final List<Queue<Item>> QUEUES = new ArrayList<>();

    private static void addQueue(int depth) {
        Queue<Item> queue = new LinkedBlockingQueue<>();
        for (int i = 0; i < depth; i++) {
            queue.add(new Item(i, new byte[24]));
        }
        QUEUES.add(queue);
    }

    public static void main(String[] args) throws Exception {
        long objects = Long.parseLong(args[0]);
        int depth = Integer.parseInt(args[1]);
        for (long n = 0; n < objects; n += OBJECTS_PER_QUEUE + (long) OBJECTS_PER_ITEM * depth) {
            addQueue(depth);
        }
        if (args.length > 2) {
            ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpHeap(args[2], true);
        } else {
            Steps.run(() -> addQueue(depth));
        }
    }
}
