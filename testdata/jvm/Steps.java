import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;
import java.util.Random;

/** What every program here shares: the -fixed flag and the stepping protocol. */
public final class Steps {
    private static final Random RANDOM = new Random(1);

    private Steps() {}

    /** Reports whether the program runs as its healthy twin. */
    public static boolean fixed(String[] args) {
        return Arrays.asList(args).contains("-fixed");
    }

    /** Returns n incompressible bytes, the same in every run. */
    public static byte[] bytes(int n) {
        byte[] b = new byte[n];
        RANDOM.nextBytes(b);
        return b;
    }

    /** One step of a program's work. */
    public interface Step {
        void run() throws Exception;
    }

    /** Prints READY, then takes one step for each line of input. Exits when the input ends. */
    public static void run(Step step) throws Exception {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("READY " + ProcessHandle.current().pid());
        try {
            for (int n = 1; in.readLine() != null; n++) {
                step.run();
                System.out.println("OK " + n);
            }
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1); // a library's threads would keep the program running
        }
        System.exit(0);
    }
}
