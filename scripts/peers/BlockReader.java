import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.management.ManagementFactory;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** A source whose subtasks read alternate blocks of a file, so that all move through time together. */
abstract class BlockReader<T> extends AbstractStreamOperator<T> implements OneInputStreamOperator<Long, T>, BoundedOneInput {
    static final int LONGEST_LINE = 1 << 16;
    private final String input;
    private final int block;
    private final boolean hasHeader;

    BlockReader(String input, int block, boolean hasHeader) {
        this.input = input;
        this.block = block;
        this.hasHeader = hasHeader;
    }

    /** Reads the lines that start from `start` and before `end`. */
    abstract void readLines(byte[] bytes, int start, int end);

    void flush() {}

    @Override
    public void processElement(StreamRecord<Long> ignored) {}

    @Override
    public void processWatermark(Watermark ignored) {}

    @Override
    public void endInput() throws IOException {
        int subtask = getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
        long stride = (long) block * getRuntimeContext().getTaskInfo().getNumberOfParallelSubtasks();
        if (subtask == 0) {
            System.err.println("startup_seconds=" + ManagementFactory.getRuntimeMXBean().getUptime() / 1000.0);
        }
        byte[] bytes = new byte[block + LONGEST_LINE];
        try (RandomAccessFile file = new RandomAccessFile(input, "r")) {
            for (long offset = (long) subtask * block; offset < file.length(); offset += stride) {
                int filled = (int) Math.min(bytes.length, file.length() - offset);
                file.seek(offset);
                file.readFully(bytes, 0, filled);
                int start = 0;
                // The line that crosses into this block belongs to the block before.
                while ((offset > 0 || hasHeader) && start < filled && bytes[start++] != '\n') {}
                readLines(bytes, start, Math.min(block + 1, filled));
            }
        }
        flush();
        output.emitWatermark(Watermark.MAX_WATERMARK);
    }
}
