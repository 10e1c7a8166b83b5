package tidemark.peers;

import java.time.Duration;
import java.util.ArrayDeque;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;

/**
 * Keys temperatures by device, and holds back a partition that runs ahead of the others. After a repartition the DSL
 * takes the highest time that it has seen for the time of all partitions, so on a backlog it would drop events as
 * late. The queue is not in a store, which spares the peer its cost. All aligners must share one thread.
 */
final class Aligner extends ContextualProcessor<byte[], Reading, String, Double> {
  /** More than the events' own disorder of two seconds, and with it less than the tolerance. */
  private static final long LEAD_MILLIS = 2500;

  private final long[] highest;
  private final ArrayDeque<Reading> held = new ArrayDeque<>();
  private int partition;

  /** Takes the highest time that each partition has passed on, which all aligners share. */
  Aligner(long[] highest) {
    this.highest = highest;
  }

  @Override
  public void init(ProcessorContext<String, Double> context) {
    super.init(context);
    partition = context.taskId().partition();
    context.schedule(Duration.ofMillis(5), PunctuationType.WALL_CLOCK_TIME, now -> release());
  }

  @Override
  public void process(Record<byte[], Reading> record) {
    if (highest[partition] == 0) {
      highest[partition] = record.timestamp();
    }
    held.add(record.value());
    release();
  }

  private void release() {
    long limit = Long.MAX_VALUE;
    for (long millis : highest) {
      limit = Math.min(limit, millis + LEAD_MILLIS);
    }
    while (!held.isEmpty() && held.peek().millis() <= limit) {
      Reading reading = held.poll();
      highest[partition] = Math.max(highest[partition], reading.millis());
      context().forward(new Record<>(reading.deviceId(), reading.temperature(), reading.millis()));
    }
  }
}
