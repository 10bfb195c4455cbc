import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.IntUnaryOperator;
import java.util.zip.CRC32;

/**
 * Makes short calls of every kind. Each method of Work is called from one other, whose name is its
 * own without the last part: a_b_c is called by a_b.
 *
 * <p>Its arguments are the seconds to run for, and a mode. With "reload", Work is loaded anew again
 * and again, which keeps the compilers busy and has code freed. With "virtual", it runs in a virtual
 * thread that yields.
 */
public class Calls {
    public static class Work implements IntUnaryOperator {
        interface Shape {
            int a_interface_call(int n);
        }

        abstract static class Base {
            abstract int a_virtual_call(int n);
        }

        static class One extends Base implements Shape {
            public int a_interface_call(int n) { return n + 1; }
            int a_virtual_call(int n) { return n * 3; }
        }

        static class Two extends Base implements Shape {
            public int a_interface_call(int n) { return n ^ 2; }
            int a_virtual_call(int n) { return n * 5; }
        }

        static class Three extends Base implements Shape {
            public int a_interface_call(int n) { return n - 3; }
            int a_virtual_call(int n) { return n * 7; }
        }

        final Base[] objects = {new One(), new Two(), new Three()};
        final Object[] kept = new Object[1 << 14];
        final byte[] bytes = new byte[256];
        final RuntimeException failure = new RuntimeException();
        final CRC32 checksum = new CRC32();
        final MethodHandle handle;
        int turns;

        public Work() throws Exception {
            MethodType type = MethodType.methodType(int.class, int.class);
            handle = MethodHandles.lookup().findStatic(Work.class, "a_handle_target", type);
        }

        public int applyAsInt(int n) {
            for (int i = 0; i < 200; i++)
                n = a(n);
            return n;
        }

        int a(int n) {
            turns++;
            n += a_interface(n) + a_virtual(n) + a_allocate(n) + a_copy(n) + a_lock(n);
            n += a_handle(n) + a_many(n) + a_tree(n) + a_surprise(n) + a_native(n);
            return turns % 64 == 0 ? a_catch(n) : n;
        }

        int a_interface(int n) {
            for (Base object : objects)
                n = ((Shape) object).a_interface_call(n);
            return n;
        }

        int a_virtual(int n) {
            for (Base object : objects)
                n = object.a_virtual_call(n);
            return n;
        }

        int a_allocate(int n) {
            kept[turns % kept.length] = a_allocate_array(n);
            return kept[n & (kept.length - 1)] == null ? 0 : 1;
        }

        Object a_allocate_array(int n) { return new long[n & 63]; }

        int a_copy(int n) {
            System.arraycopy(bytes, 0, bytes, 128, n & 127);
            checksum.update(bytes, 0, n & 63);
            return bytes[n & 255];
        }

        int a_lock(int n) { return a_lock_held(n) + 1; }
        synchronized int a_lock_held(int n) { return n + turns; }

        int a_handle(int n) {
            try {
                return (int) handle.invokeExact(n);
            } catch (Throwable thrown) {
                throw new AssertionError(thrown);
            }
        }

        static int a_handle_target(int n) { return n * n; }

        int a_many(int n) { return a_many_arguments(n, 1, 2, 3, 4, 5, 6, 7, n); }

        int a_many_arguments(int a, int b, int c, int d, int e, int f, int g, int h, int i) {
            return a * b + c * d + e * f + g * h + i;
        }

        int a_tree(int n) { return a_tree_left(n) + a_tree_right(n); }
        int a_tree_left(int n) { return a_tree_left_left(n) * a_tree_left_right(n); }
        int a_tree_right(int n) { return a_tree_right_left(n) * a_tree_right_right(n); }
        int a_tree_left_left(int n) { return n / 3; }
        int a_tree_left_right(int n) { return n / 5; }
        int a_tree_right_left(int n) { return n / 7; }
        int a_tree_right_right(int n) { return n / 9; }

        // A branch that is first taken late has its callers deoptimised.
        int a_surprise(int n) { return turns % 50000 == 0 ? a_surprise_rare(n) : n; }
        int a_surprise_rare(int n) { return n + 1; }

        int a_native(int n) { return turns % 8 == 0 && Thread.holdsLock(this) ? 0 : n; }

        int a_catch(int n) {
            try {
                return a_catch_pass(n);
            } catch (RuntimeException thrown) {
                return n;
            }
        }

        int a_catch_pass(int n) { return a_catch_pass_throw(n) + 1; }
        int a_catch_pass_throw(int n) { throw failure; }
    }

    static class Reloader extends ClassLoader {
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.startsWith("Calls"))
                return super.loadClass(name, resolve);
            try (InputStream file = getResourceAsStream(name + ".class")) {
                byte[] code = file.readAllBytes();
                return defineClass(name, code, 0, code.length);
            } catch (Exception cause) {
                throw new ClassNotFoundException(name, cause);
            }
        }
    }

    static int sink;
    static ClassLoader latest; // its code is not freed until its last samples have been named

    static void work(ClassLoader loader, double seconds, boolean yields) throws Exception {
        Object work = loader.loadClass("Calls$Work").getConstructor().newInstance();

        // A turn that took long spent most of that waiting for a CPU.
        for (long left = (long) (seconds * 1e9); left > 0;) {
            long start = System.nanoTime();
            sink = ((IntUnaryOperator) work).applyAsInt(sink);
            if (yields)
                Thread.yield();
            left -= Math.min(System.nanoTime() - start, 2_000_000);
        }
    }

    public static void main(String[] arguments) throws Exception {
        double seconds = Double.parseDouble(arguments[0]);
        String mode = arguments.length > 1 ? arguments[1] : "";
        ClassLoader loader = Calls.class.getClassLoader();
        if (mode.equals("reload")) {
            for (; seconds > 0; seconds -= 0.25) {
                latest = new Reloader();
                work(latest, 0.25, false);
                System.gc();
            }
        } else if (mode.equals("virtual")) {
            double all = seconds;
            Object threads = Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
            ((ExecutorService) threads).submit(() -> { work(loader, all, true); return 0; }).get();
        } else {
            work(loader, 0.5, false);
            System.out.println("ready");
            work(loader, seconds, false);
        }
    }
}
