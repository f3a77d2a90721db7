import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.operators.Output;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Finds the classic words of native lines in time order, and sums each second before the shuffle. */
final class Combiner implements Serializable {
    /** A word, a second and a count. */
    static final TypeInformation<Tuple3<String, Integer, Integer>> COUNTS = Types.TUPLE(Types.STRING, Types.INT, Types.INT);
    private static final boolean[] SEPARATES = new boolean[256];

    static {
        " \t\r\n.?!\",".chars().forEach(separator -> SEPARATES[separator] = true);
    }

    private final Map<String, int[]> counts = new HashMap<>();
    private int second;

    /** Reads the lines that start from `start` and before `end`. */
    void readLines(byte[] bytes, int start, int end, Output<StreamRecord<Tuple3<String, Integer, Integer>>> output) {
        for (int place = start; place < end; ) {
            int time = 0;
            for (; bytes[place] >= '0'; place++) {
                time = time * 10 + bytes[place] - '0';
            }
            while (bytes[place] != '\t') {
                place++;
            }
            if (time != second) {
                flush(output);
                second = time;
                output.emitWatermark(new Watermark(time - 1));
            }
            place = readWords(bytes, place);
        }
    }

    private int readWords(byte[] bytes, int place) {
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
    void flush(Output<StreamRecord<Tuple3<String, Integer, Integer>>> output) {
        StreamRecord<Tuple3<String, Integer, Integer>> record = new StreamRecord<>(null);
        counts.forEach((word, count) -> output.collect(record.replace(Tuple3.of(word.toLowerCase(Locale.ROOT), second, count[0]))));
        counts.clear();
    }
}
