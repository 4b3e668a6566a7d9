import java.util.stream.IntStream;

/** Code hot enough to be compiled, a thread pool, collections, and null checks that fault. */
public class Hot {
    public static void main(String[] arguments) {
        int caught = 0;
        for (int i = 0; i < 200_000; i++) {
            try {
                (i % 50_000 == 49_999 ? null : Integer.toString(i)).length();
            } catch (NullPointerException expected) {
                caught++;
            }
        }
        System.gc();
        System.out.println(caught + " " + IntStream.range(0, 300_000).parallel().mapToLong(i -> ("" + i).hashCode()).sum());
    }
}
