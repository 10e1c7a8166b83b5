package tidemark.peers;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.function.BiConsumer;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.state.KeyValueIterator;
import org.apache.kafka.streams.state.KeyValueStore;

/** A state store of each device's statistics in each ten seconds, ordered by the slice's end. */
record Slices(KeyValueStore<Bytes, Stats> store) {
  static final long MILLIS = 10_000;

  /** Gives the end of the slice (start, end] that holds a time. */
  static long endOf(long millis) {
    return (millis + MILLIS - 1) / MILLIS * MILLIS;
  }

  void add(long end, String deviceId, Stats stats) {
    Bytes key = key(end, deviceId);
    store.put(key, stats.plus(store.get(key)));
  }

  /** Visits the devices of one slice, and forgets them if asked to. */
  void visit(long end, boolean forget, BiConsumer<String, Stats> visitor) {
    try (KeyValueIterator<Bytes, Stats> entries = store.range(key(end, ""), key(end + 1, ""))) {
      while (entries.hasNext()) {
        KeyValue<Bytes, Stats> entry = entries.next();
        byte[] key = entry.key.get();
        visitor.accept(new String(key, Long.BYTES, key.length - Long.BYTES, StandardCharsets.UTF_8), entry.value);
        if (forget) {
          store.put(entry.key, null);
        }
      }
    }
  }

  private static Bytes key(long end, String deviceId) {
    byte[] id = deviceId.getBytes(StandardCharsets.UTF_8);
    return Bytes.wrap(ByteBuffer.allocate(Long.BYTES + id.length).putLong(end).put(id).array());
  }
}
