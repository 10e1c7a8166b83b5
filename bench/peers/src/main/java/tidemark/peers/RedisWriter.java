package tidemark.peers;

import java.net.URI;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Map;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.Pipeline;

/** Pipelines hashes to Redis. It does less than Tidemark's sink: no stamp, and no atomic TTL. */
final class RedisWriter implements AutoCloseable {
  /** How long a row may wait for its pipeline to fill. */
  static final Duration LINGER = Duration.ofMillis(20);

  private static final int PIPELINE_ROWS = 2000;
  private static final int TIMEOUT_MILLIS = 60_000;
  private static final long TTL_SECONDS = Duration.ofHours(24).toSeconds();
  private static final DateTimeFormatter TIME =
      DateTimeFormatter.ofPattern("uuuu-MM-dd'T'HH:mm:ss.SSSSSSS'Z'").withZone(ZoneOffset.UTC);

  private final Jedis redis;
  private final Pipeline pipeline;
  private int pending;
  private long lastMillis = Long.MIN_VALUE;
  private String lastTime;

  RedisWriter(String url) {
    redis = new Jedis(URI.create(url), TIMEOUT_MILLIS);
    pipeline = redis.pipelined();
  }

  /** Prints a time as Tidemark does. The rows of a window share theirs, so the last is kept. */
  String time(long millis) {
    if (millis != lastMillis) {
      lastMillis = millis;
      lastTime = TIME.format(Instant.ofEpochMilli(millis));
    }
    return lastTime;
  }

  void write(String id, Map<String, String> fields) {
    String key = "stats:" + id;
    pipeline.hset(key, fields);
    pipeline.expire(key, TTL_SECONDS);
    sent();
  }

  void delete(String id) {
    pipeline.del("stats:" + id);
    sent();
  }

  private void sent() {
    if (++pending == PIPELINE_ROWS) {
      flush();
    }
  }

  void flush() {
    pipeline.sync();
    pending = 0;
  }

  @Override
  public void close() {
    flush();
    redis.close();
  }
}
