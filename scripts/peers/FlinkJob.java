import java.io.BufferedWriter;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.Collector;

/**
 * The hot-word job in Flink: FlinkJob INPUT THRESHOLD WINDOW_SECONDS OUTPUT.
 *
 * <p>It reads native TSV in time order. Each second is summed before the shuffle and each word keeps
 * its window in keyed state, because Flink's own sliding windows copy a count into all 60 of them.
 * Flink's timestamps here are whole seconds.
 */
public final class FlinkJob {
    private static BufferedWriter rows;

    public static void main(String[] arguments) throws Exception {
        String input = arguments[0];
        StreamExecutionEnvironment flink =
                StreamExecutionEnvironment.createLocalEnvironment(Runtime.getRuntime().availableProcessors(), Loopback.settings());
        flink.getConfig().enableObjectReuse();
        flink.fromSequence(1, flink.getParallelism())
                .transform("read", Types.<Tuple3<String, Integer, Integer>>TUPLE(Types.STRING, Types.INT, Types.INT), new Read(input))
                .keyBy(count -> count.f0, Types.STRING)
                .process(new Slide(Long.parseLong(arguments[1]), Integer.parseInt(arguments[2]), lastSecond(input)))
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
        private static final boolean[] SEPARATES = new boolean[256];

        static {
            " \t\r\n.?!\",".chars().forEach(separator -> SEPARATES[separator] = true);
        }

        private final Map<String, int[]> counts = new HashMap<>();
        private int second;

        Read(String input) {
            super(input, 1 << 20, false);
        }

        @Override
        void readLines(byte[] bytes, int start, int end) {
            for (int place = start; place < end; ) {
                place = readLine(bytes, place);
            }
        }

        private int readLine(byte[] bytes, int place) {
            int time = 0;
            for (; bytes[place] != '\t'; place++) {
                time = time * 10 + bytes[place] - '0';
            }
            if (time != second) {
                flush();
                second = time;
                output.emitWatermark(new Watermark(time - 1));
            }
            while (bytes[place++] != '\n') {
                int start = place;
                while (!SEPARATES[bytes[place] & 0xFF]) {
                    place++;
                }
                if (place > start && bytes[start] != '@') {
                    counts.computeIfAbsent(new String(bytes, start, place - start, StandardCharsets.UTF_8), word -> new int[1])[0]++;
                }
            }
            return place;
        }

        /** Lower-casing waits until here, where each spelling is seen once. */
        @Override
        void flush() {
            StreamRecord<Tuple3<String, Integer, Integer>> record = new StreamRecord<>(null);
            counts.forEach((word, count) -> output.collect(record.replace(Tuple3.of(word.toLowerCase(Locale.ROOT), second, count[0]))));
            counts.clear();
        }
    }

    /** A word's seconds and their counts, in pairs. The total includes seconds that are still open. */
    public static final class History {
        public int[] pairs = new int[2];
        public int length;
        public long total;
    }

    static final class Slide extends KeyedProcessFunction<String, Tuple3<String, Integer, Integer>, Boolean> {
        private final long threshold;
        private final int window;
        private final int lastSecond;
        private transient ValueState<History> state;

        Slide(long threshold, int window, int lastSecond) {
            this.threshold = threshold;
            this.window = window;
            this.lastSecond = lastSecond;
        }

        @Override
        public void open(OpenContext context) {
            state = getRuntimeContext().getState(new ValueStateDescriptor<>("history", History.class));
        }

        @Override
        public void processElement(Tuple3<String, Integer, Integer> count, Context context, Collector<Boolean> none) throws IOException {
            History history = state.value();
            if (history == null) {
                state.update(history = new History());
                wakeAt(count.f1 + window, context);
            }
            if (history.length == 0 || history.pairs[history.length - 2] != count.f1) {
                if (history.length == history.pairs.length) {
                    history.pairs = Arrays.copyOf(history.pairs, 2 * history.length);
                }
                history.pairs[history.length++] = count.f1;
                history.pairs[history.length++] = 0;
            }
            history.pairs[history.length - 1] += count.f2;
            history.total += count.f2;
            // Only a word that could be hot pays for a timer each second.
            if (history.total >= threshold) {
                wakeAt(context.timerService().currentWatermark() < 0 ? count.f1 : context.timerService().currentWatermark() + 1, context);
                wakeAt(count.f1, context);
            }
        }

        private void wakeAt(long second, Context context) {
            if (second <= lastSecond) {
                context.timerService().registerEventTimeTimer(second);
            }
        }

        @Override
        public void onTimer(long second, OnTimerContext context, Collector<Boolean> none) throws IOException {
            History history = state.value();
            if (history == null) {
                return;
            }
            int kept = 0;
            long inWindow = 0;
            for (int place = 0; place < history.length; place += 2) {
                int time = history.pairs[place];
                int count = history.pairs[place + 1];
                if (time <= second - window) {
                    history.total -= count;
                } else {
                    history.pairs[kept++] = time;
                    history.pairs[kept++] = count;
                    inWindow += time <= second ? count : 0;
                }
            }
            history.length = kept;
            if (inWindow >= threshold) {
                rows.write(second + "\thot\t" + context.getCurrentKey().replace("\\", "\\\\") + "\t" + inWindow + "\n");
            }
            if (kept == 0) {
                state.clear();
            } else {
                wakeAt(history.total >= threshold ? second + 1 : (second / window + 1) * window, context);
            }
        }
    }
}
