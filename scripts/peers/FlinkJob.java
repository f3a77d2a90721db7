import java.io.BufferedWriter;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/**
 * The hot-word job in Flink: FlinkJob INPUT THRESHOLD WINDOW_SECONDS OUTPUT.
 *
 * <p>It reads native TSV in time order, and has the operators of examples/systems/flink.
 */
public final class FlinkJob {
    private static BufferedWriter rows;

    public static void main(String[] arguments) throws Exception {
        String input = arguments[0];
        StreamExecutionEnvironment flink =
                StreamExecutionEnvironment.createLocalEnvironment(Runtime.getRuntime().availableProcessors(), Loopback.settings());
        flink.getConfig().enableObjectReuse();
        flink.fromSequence(1, flink.getParallelism())
                .transform("read", Combiner.COUNTS, new Read(input))
                .keyBy(count -> count.f0, Types.STRING)
                .process(new Slide(Long.parseLong(arguments[1]), Integer.parseInt(arguments[2]), lastSecond(input)))
                .map(row -> {
                    rows.write(row + "\n");
                    return true;
                })
                .sinkTo(new DiscardingSink<>());
        try (BufferedWriter file = Files.newBufferedWriter(Path.of(arguments[3]))) {
            rows = file;
            flink.execute();
        }
        System.exit(0);
    }

    /** The end of the input fires every timer, and none may judge a second after the last tweet's. */
    private static int lastSecond(String input) throws IOException {
        try (RandomAccessFile file = new RandomAccessFile(input, "r")) {
            byte[] tail = new byte[(int) Math.min(file.length(), Read.LONGEST_LINE)];
            file.seek(file.length() - tail.length);
            file.readFully(tail);
            String[] lines = new String(tail, StandardCharsets.ISO_8859_1).split("\n");
            return Integer.parseInt(lines[lines.length - 1].split("\t")[0]);
        }
    }

    static final class Read extends BlockReader<Tuple3<String, Integer, Integer>> {
        private final Combiner combiner = new Combiner();

        Read(String input) {
            super(input, 1 << 20, false);
        }

        @Override
        void readLines(byte[] bytes, int start, int end) {
            combiner.readLines(bytes, start, end, output);
        }

        @Override
        void flush() {
            combiner.flush(output);
        }
    }
}
