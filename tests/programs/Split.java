import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.ArrayList;
import java.util.List;

/**
 * Divides the CPU seconds that it is given about 75:25 between two methods, and then prints how long
 * each took in each round, by its own clock.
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
        heavyTime = middle - start;
        lightTime = clock.getCurrentThreadCpuTime() - middle;
    }

    static void warmUp() {
        for (int i = 0; i < 20000; i++)
            both(10);
    }

    static List<long[]> measure(double seconds, long turns) {
        List<long[]> rounds = new ArrayList<>();
        for (double left = seconds * 1e9; left > 0; left -= heavyTime + lightTime) {
            // Rounds of one length could keep in step with the sampling timer.
            both(turns + rounds.size() * 7919L % (turns / 4));
            rounds.add(new long[] {heavyTime, lightTime});
        }
        return rounds;
    }

    public static void main(String[] arguments) {
        warmUp();
        StringBuilder text = new StringBuilder();
        for (long[] round : measure(Double.parseDouble(arguments[0]), 400000))
            text.append(round[0]).append(' ').append(round[1]).append('\n');
        System.out.print(text);
    }
}
