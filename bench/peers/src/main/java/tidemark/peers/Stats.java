package tidemark.peers;

import java.nio.ByteBuffer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** The count and sum of some temperatures. */
record Stats(long count, double sum) {
  static final Stats NONE = new Stats(0, 0);
  static final Serde<Stats> SERDE = Serdes.serdeFrom(Stats::encode, Stats::decode);

  Stats plus(Stats other) {
    return other == null ? this : new Stats(count + other.count, sum + other.sum);
  }

  Stats minus(Stats other) {
    return new Stats(count - other.count, sum - other.sum);
  }

  double mean() {
    return sum / count;
  }

  private static byte[] encode(String topic, Stats stats) {
    return stats == null ? null : ByteBuffer.allocate(16).putLong(stats.count).putDouble(stats.sum).array();
  }

  private static Stats decode(String topic, byte[] bytes) {
    if (bytes == null) {
      return null;
    }
    ByteBuffer buffer = ByteBuffer.wrap(bytes);
    return new Stats(buffer.getLong(), buffer.getDouble());
  }
}
