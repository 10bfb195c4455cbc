import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Divides the CPU seconds that it is given about 75:25 between two methods, and then prints the share
 * that its own clock gave to the first.
 */
public class Split {
    static long sink;

    static long heavy(long value, long turns) {
        for (long turn = 0; turn < turns; turn++) value = value * value + turn; // heavy
        return value;
    }

    static long light(long value, long turns) {
        for (long turn = 0; turn < turns; turn++) value = value * value - turn; // light
        return value;
    }

    static final ThreadMXBean clock = ManagementFactory.getThreadMXBean();
    static long heavyTime, lightTime;

    static void both(long turns) {
        long start = clock.getCurrentThreadCpuTime();
        sink = heavy(sink, 3 * turns); // calls heavy
        long middle = clock.getCurrentThreadCpuTime();
        sink = light(sink, turns); // calls light
        heavyTime += middle - start;
        lightTime += clock.getCurrentThreadCpuTime() - middle;
    }

    static void warmUp() {
        for (int i = 0; i < 20000; i++)
            both(10);
    }

    static void measure(double seconds, long turns) {
        heavyTime = lightTime = 0;
        while (heavyTime + lightTime < seconds * 1e9)
            both(turns);
    }

    public static void main(String[] arguments) {
        warmUp();
        measure(Double.parseDouble(arguments[0]), 400000);
        System.out.println((double) heavyTime / (heavyTime + lightTime));
    }
}
