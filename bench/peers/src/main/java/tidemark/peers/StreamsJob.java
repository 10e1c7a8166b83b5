package tidemark.peers;

import java.time.Duration;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.EmitStrategy;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KGroupedStream;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.SlidingWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;

/** The window workloads in Kafka Streams. */
public final class StreamsJob {
  static final Duration TOLERANCE = Duration.ofSeconds(5);

  private static final Duration SESSION_GAP = Duration.ofSeconds(3);
  private static final Duration SLIDING_SIZE = Duration.ofSeconds(2);

  private StreamsJob() {}

  /** Takes settings as KEY=VALUE: those of Streams, and bench.window, .topic, .partitions, .above and .redis. */
  public static void main(String[] args) {
    Properties settings = new Properties();
    for (String arg : args) {
      String[] setting = arg.split("=", 2);
      settings.put(setting[0], setting[1]);
    }
    StreamsBuilder builder = new StreamsBuilder();
    double above = Double.parseDouble(settings.getProperty("bench.above"));
    windows(builder, settings)
        .filter((deviceId, stats) -> stats.mean() > above)
        .process(() -> new Sink(settings.getProperty("bench.redis")));
    KafkaStreams streams = new KafkaStreams(builder.build(), settings);
    streams.setStateListener((state, previous) -> {
      if (state == KafkaStreams.State.ERROR) {
        Runtime.getRuntime().halt(1);
      }
    });
    streams.start();
  }

  private static KStream<String, Stats> windows(StreamsBuilder builder, Properties settings) {
    KStream<byte[], Reading> readings = builder.stream(
        settings.getProperty("bench.topic"),
        Consumed.with(Serdes.ByteArray(), Serdes.<Reading>serdeFrom((topic, reading) -> null, Reading::decode))
            .withTimestampExtractor((record, previous) -> ((Reading) record.value()).millis()));
    int partitions = Integer.parseInt(settings.getProperty("bench.partitions"));
    return switch (settings.getProperty("bench.window")) {
      case "tumbling" -> SlicedWindows.of(builder, readings, partitions, Slices.MILLIS);
      case "hopping" -> SlicedWindows.of(builder, readings, partitions, Duration.ofHours(1).toMillis());
      case "session" -> stamped(sessions(byDevice(readings, partitions)), SESSION_GAP);
      case "sliding" -> stamped(sliding(byDevice(readings, partitions)), Duration.ZERO);
      default -> throw new IllegalArgumentException("unknown bench.window");
    };
  }

  /** Repartitions the device and the temperature, not the whole event. */
  private static KGroupedStream<String, Double> byDevice(KStream<byte[], Reading> readings, int partitions) {
    long[] highest = new long[partitions];
    return readings
        .process(() -> new Aligner(highest))
        .repartition(Repartitioned.with(Serdes.String(), Serdes.Double()))
        .groupByKey(Grouped.with(Serdes.String(), Serdes.Double()));
  }

  private static KTable<Windowed<String>, Stats> sessions(KGroupedStream<String, Double> temperatures) {
    return temperatures
        .windowedBy(SessionWindows.ofInactivityGapAndGrace(SESSION_GAP, TOLERANCE))
        .emitStrategy(EmitStrategy.onWindowClose())
        .aggregate(() -> Stats.NONE, StreamsJob::add, (key, a, b) -> a.plus(b), store());
  }

  private static KTable<Windowed<String>, Stats> sliding(KGroupedStream<String, Double> temperatures) {
    return temperatures
        .windowedBy(SlidingWindows.ofTimeDifferenceAndGrace(SLIDING_SIZE, TOLERANCE))
        .emitStrategy(EmitStrategy.onWindowClose())
        .aggregate(() -> Stats.NONE, StreamsJob::add, store());
  }

  /**
   * Uses RocksDB, since the in-memory stores visit every distinct window time to find one key's windows. The retention
   * is above its default so that a window cannot expire between closing and being emitted.
   */
  private static <S extends StateStore> Materialized<String, Stats, S> store() {
    return Materialized.<String, Stats, S>with(Serdes.String(), Stats.SERDE).withRetention(Duration.ofSeconds(30));
  }

  private static Stats add(String deviceId, Double temperature, Stats stats) {
    return new Stats(stats.count() + 1, stats.sum() + temperature);
  }

  /** Stamps each result as Tidemark does: a session ends one gap after its last event. */
  private static KStream<String, Stats> stamped(KTable<Windowed<String>, Stats> windows, Duration afterEnd) {
    return windows.toStream().process(() -> new ContextualProcessor<Windowed<String>, Stats, String, Stats>() {
      @Override
      public void process(Record<Windowed<String>, Stats> record) {
        context().forward(new Record<>(record.key().key(), record.value(), record.key().window().end() + afterEnd.toMillis()));
      }
    });
  }

  private static final class Sink implements Processor<String, Stats, Void, Void> {
    private final String url;
    private RedisWriter redis;

    Sink(String url) {
      this.url = url;
    }

    @Override
    public void init(ProcessorContext<Void, Void> context) {
      redis = new RedisWriter(url);
      context.schedule(RedisWriter.LINGER, PunctuationType.WALL_CLOCK_TIME, now -> redis.flush());
    }

    @Override
    public void process(Record<String, Stats> record) {
      String end = redis.time(record.timestamp());
      redis.write(record.key() + ":" + end, Map.of(
          "deviceId", record.key(),
          "windowEnd", end,
          "n", Long.toString(record.value().count()),
          "mean", Double.toString(record.value().mean())));
    }

    @Override
    public void close() {
      redis.close();
    }
  }
}
