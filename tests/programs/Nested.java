/** Spends the seconds given in main > outer > middle > inner. So do nested.py and nested.js. */
public class Nested {
    static long sink;

    static long inner(int turns) {
        long value = sink;
        for (int turn = 0; turn < turns; turn++) // inner
            value = value * value + turn; // inner
        return value;
    }

    static long middle(int turns) {
        return inner(turns) + 1; // middle
    }

    static long outer(int turns) {
        return middle(turns) + 1; // outer
    }

    static void warmUp() {
        for (int i = 0; i < 10000; i++)
            sink = outer(10);
    }

    public static void main(String[] arguments) {
        long left = (long) (Double.parseDouble(arguments[0]) * 1e9);
        warmUp();
        System.out.println("ready");

        // A turn that took long spent most of that waiting for a CPU.
        while (left > 0) {
            long start = System.nanoTime();
            sink = outer(500000); // main
            left -= Math.min(System.nanoTime() - start, 3_000_000);
        }
    }
}
