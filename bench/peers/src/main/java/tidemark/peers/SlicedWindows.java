package tidemark.peers;

import java.util.Arrays;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * Tumbling and hopping windows in two phases. The DSL would repartition every event, update all 360 windows of a
 * hopping event, and drop events whenever one upstream task runs ahead of another. Here only one partial aggregate
 * per device, slice and partition is repartitioned, and a window closes once every partition has closed its slices.
 */
final class SlicedWindows {
  /** The key of a record that tells every merger that a partition, named by the count, has closed a slice. */
  private static final String CLOSED = "";

  private static final int MERGERS = 2;
  private static final Set<Integer> ALL_MERGERS = IntStream.range(0, MERGERS).boxed().collect(Collectors.toSet());

  private SlicedWindows() {}

  /** Gives each window's statistics, keyed by device and stamped with the window's end. */
  static KStream<String, Stats> of(StreamsBuilder builder, KStream<byte[], Reading> readings, int partitions, long size) {
    addStore(builder, "partials", Serdes.Bytes());
    addStore(builder, "slices", Serdes.Bytes());
    addStore(builder, "totals", Serdes.String());
    return readings
        .process(Combiner::new, "partials")
        .repartition(Repartitioned.with(Serdes.String(), Stats.SERDE)
            .withNumberOfPartitions(MERGERS)
            .withStreamPartitioner((topic, key, value, count) ->
                Optional.of(key.equals(CLOSED) ? ALL_MERGERS : Set.of(Math.floorMod(key.hashCode(), count)))))
        .process(() -> new Merger(partitions, size), "slices", "totals");
  }

  /** The cache keeps the changelog to one record per key and commit. */
  private static <K> void addStore(StreamsBuilder builder, String name, Serde<K> keys) {
    builder.addStateStore(
        Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore(name), keys, Stats.SERDE).withCachingEnabled());
  }

  private static final class Combiner extends ContextualProcessor<byte[], Reading, String, Stats> {
    private Slices slices;
    private long nextEnd;

    @Override
    public void process(Record<byte[], Reading> record) {
      Reading reading = record.value();
      if (slices == null) {
        slices = new Slices(context().<KeyValueStore<Bytes, Stats>>getStateStore("partials"));
        nextEnd = Slices.endOf(reading.millis() - StreamsJob.TOLERANCE.toMillis());
      }
      slices.add(Slices.endOf(reading.millis()), reading.deviceId(), new Stats(1, reading.temperature()));
      for (; nextEnd < reading.millis() - StreamsJob.TOLERANCE.toMillis(); nextEnd += Slices.MILLIS) {
        slices.visit(nextEnd, true, (deviceId, stats) -> context().forward(new Record<>(deviceId, stats, nextEnd)));
        context().forward(new Record<>(CLOSED, new Stats(context().taskId().partition(), 0), nextEnd));
      }
    }
  }

  private static final class Merger extends ContextualProcessor<String, Stats, String, Stats> {
    private final long[] closed;
    private final long size;
    private Slices slices;
    private KeyValueStore<String, Stats> totals;
    private long nextEnd = Long.MAX_VALUE;

    Merger(int partitions, long size) {
      this.closed = new long[partitions];
      this.size = size;
    }

    @Override
    public void process(Record<String, Stats> record) {
      if (slices == null) {
        slices = new Slices(context().<KeyValueStore<Bytes, Stats>>getStateStore("slices"));
        totals = context().getStateStore("totals");
      }
      nextEnd = Math.min(nextEnd, record.timestamp());
      if (!record.key().equals(CLOSED)) {
        slices.add(record.timestamp(), record.key(), record.value());
        return;
      }
      closed[(int) record.value().count()] = record.timestamp();
      for (long all = Arrays.stream(closed).min().orElseThrow(); nextEnd <= all; nextEnd += Slices.MILLIS) {
        if (size == Slices.MILLIS) {
          slices.visit(nextEnd, true, this::emit);
        } else {
          hop();
        }
      }
    }

    /** Adds the newest slice to the running totals and takes out the one that leaves the window. */
    private void hop() {
      slices.visit(nextEnd, false, (deviceId, stats) -> totals.put(deviceId, stats.plus(totals.get(deviceId))));
      slices.visit(nextEnd - size, true, (deviceId, stats) -> {
        Stats rest = totals.get(deviceId).minus(stats);
        totals.put(deviceId, rest.count() == 0 ? null : rest);
      });
      try (var entries = totals.all()) {
        entries.forEachRemaining(entry -> emit(entry.key, entry.value));
      }
    }

    private void emit(String deviceId, Stats stats) {
      context().forward(new Record<>(deviceId, stats, nextEnd));
    }
  }
}
