import java.io.IOException;
import java.util.Arrays;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;

/**
 * Keeps each word's window in keyed state, because Flink's own sliding windows copy a count into all of them, and gives
 * a row for each second in which the word is hot. Flink's timestamps here are whole seconds.
 */
public final class Slide extends KeyedProcessFunction<String, Tuple3<String, Integer, Integer>, String> {
    /** A word's seconds and their counts, in pairs. The total includes seconds that are still open. */
    public static final class History {
        public int[] pairs = new int[2];
        public int length;
        public long total;
    }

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
    public void processElement(Tuple3<String, Integer, Integer> count, Context context, Collector<String> none) throws IOException {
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
    public void onTimer(long second, OnTimerContext context, Collector<String> rows) throws IOException {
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
            rows.collect(second + "\thot\t" + context.getCurrentKey().replace("\\", "\\\\") + "\t" + inWindow);
        }
        if (kept == 0) {
            state.clear();
        } else {
            wakeAt(history.total >= threshold ? second + 1 : (second / window + 1) * window, context);
        }
    }
}
