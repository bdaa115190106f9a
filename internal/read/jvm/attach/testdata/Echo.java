/** Copies its input to its output, and exits when the input ends. */
public final class Echo {
    public static void main(String[] args) throws Exception {
        System.in.transferTo(System.out);
    }
}
