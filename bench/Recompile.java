import javax.tools.JavaCompiler;
import javax.tools.ToolProvider;

/** Runs javac with the arguments given, again and again in one JVM, until it is killed. */
public class Recompile {
    public static void main(String[] arguments) {
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        while (compiler.run(null, null, null, arguments) == 0)
            continue;
        System.exit(1);
    }
}
