import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Has threads wait in different ways, until its input ends. Their names begin with "parked". */
public class Parked {
    static final Object held = new Object();

    interface Wait {
        void run() throws Exception;
    }

    static void start(String name, Wait wait) {
        Thread thread = new Thread(() -> {
            try {
                wait.run();
            } catch (Exception cause) {
                throw new AssertionError(cause);
            }
        }, "parked-" + name);
        thread.setDaemon(true);
        thread.start();
    }

    static void enterMonitor() {
        synchronized (held) {
            held.notify();
        }
    }

    static synchronized void awaitNotice() throws Exception {
        for (;;)
            Parked.class.wait();
    }

    public static void recurse(int depth) throws Exception {
        if (depth > 0)
            recurse(depth - 1);
        else
            Thread.sleep(1000000);
    }

    static class Initialised {
        static {
            while (held != null)
                LockSupport.park();
        }
    }

    static int inner(int n, Wait wait) throws Exception {
        wait.run();
        return n + 1;
    }

    static int middle(int n, Wait wait) throws Exception {
        return inner(n * 3, wait) + 1;
    }

    static int outer(int n, Wait wait) throws Exception {
        return middle(n * 5, wait) + 1;
    }

    static class Shape {
        int sides() { return 3; }
    }

    static class Square extends Shape {
        int sides() { return 4; }
    }

    // Its compiled code takes Shape to have no subclass, and is discarded when one is loaded.
    static int assume(Shape shape, Wait wait) throws Exception {
        return middle(shape.sides(), wait) + shape.sides();
    }

    static void parkForever() {
        for (;;)
            LockSupport.park();
    }

    public static void main(String[] arguments) throws Exception {
        List<Wait> brief = List.of(() -> {}, () -> {}, () -> {});
        for (int i = 0; i < 30000; i++) {
            outer(i, brief.get(i % 3));
            assume(new Shape(), brief.get(i % 3));
        }

        synchronized (held) {
            start("monitor", Parked::enterMonitor);
            start("notice", Parked::awaitNotice);
            start("deep", () -> recurse(200));
            start("socket", new ServerSocket(0, 1, InetAddress.getLoopbackAddress())::accept);
            start("reflect", () -> Parked.class.getMethod("recurse", int.class).invoke(null, 1));
            start("init", Initialised::new);
            start("inlined", () -> outer(1, Parked::parkForever));
            start("deopt", () -> assume(new Shape(), Parked::parkForever));

            while (Thread.getAllStackTraces().keySet().stream().anyMatch(Parked::isOnItsWay))
                Thread.sleep(10);
            Class.forName("Parked$Square");
            System.out.println("ready");
            System.in.read();
        }
    }

    static boolean isOnItsWay(Thread thread) {
        if (thread.getName().equals("parked-socket")) {
            StackTraceElement[] stack = thread.getStackTrace();
            return stack.length == 0 || !stack[0].getMethodName().matches("accept|socketAccept");
        }
        return thread.getName().startsWith("parked") && thread.getState() == Thread.State.RUNNABLE;
    }
}
