import java.util.Random;
import java.util.zip.Deflater;

/** Divides its time between zlib and a loop around an inlined method. */
public class Hot {
    static long sink;

    static long mix(long value) {
        return value * value * value * value * value * value * value * value + 1; // inlined
    }

    static long compute(int turns) {
        long value = sink;
        for (int i = 0; i < turns; i++)
            value = mix(value); // call
        return value;
    }

    static void compress(Deflater deflater, byte[] input, byte[] output) {
        deflater.reset();
        deflater.setInput(input);
        deflater.finish();
        sink += deflater.deflate(output);
    }

    public static void main(String[] arguments) {
        Deflater deflater = new Deflater();
        byte[] input = new byte[1 << 14], output = new byte[1 << 15];
        new Random(1).nextBytes(input);
        for (int i = 0; i < 20000; i++)
            sink = compute(10);
        System.out.println("ready");

        // A turn that took long spent most of that waiting for a CPU.
        long left = (long) (Double.parseDouble(arguments[0]) * 1e9);
        while (left > 0) {
            long start = System.nanoTime();
            sink = compute(80000);
            compress(deflater, input, output);
            left -= Math.min(System.nanoTime() - start, 3_000_000);
        }
    }
}
