import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.LinkedBlockingQueue;

/**
 * Retained listeners. One client serves many tasks. Each task registers a callback that copies
 * changes into its own queue, and leaves it registered when it ends, so the queue keeps filling.
 * The twin removes the previous task's callback when the next task starts.
 */
public final class Orchard {
    private static final int TASKS_PER_STEP = 20;
    private static final int CHANGES_PER_TASK = 25;

    interface Picker {
        void pick(Fruit fruit);
    }

    record Fruit(long serial, byte[] flesh) {}

    static final class Tree {
        final List<Picker> pickers = new CopyOnWriteArrayList<>();
        long serial;

        void drop() {
            Fruit fruit = new Fruit(serial++, Steps.bytes(1024));
            pickers.forEach(picker -> picker.pick(fruit));
        }
    }

    static final class Shift {
        final BlockingQueue<Fruit> basket = new LinkedBlockingQueue<>();

        void gather(Fruit fruit) {
            basket.add(new Fruit(fruit.serial(), fruit.flesh().clone()));
        }
    }

    private final Tree tree = new Tree();
    private final boolean fixed;

    private Orchard(boolean fixed) {
        this.fixed = fixed;
    }

    private void step() {
        for (int task = 0; task < TASKS_PER_STEP; task++) {
            if (fixed) {
                tree.pickers.clear();
            }
            Shift shift = new Shift();
            tree.pickers.add(shift::gather);
            for (int i = 0; i < CHANGES_PER_TASK; i++) {
                tree.drop();
                shift.basket.remove();
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Steps.run(new Orchard(Steps.fixed(args))::step);
    }
}
