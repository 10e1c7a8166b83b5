package tidemark.peers;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadFeature;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.LocalDate;

/** The three fields of an event that the Kafka Streams jobs read. */
record Reading(String deviceId, long millis, double temperature) {
  private static final JsonFactory JSON = JsonFactory.builder().enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER).build();

  /** Decodes with Jackson's streaming parser, which skips the other fields without building them. */
  static Reading decode(String topic, byte[] event) {
    String deviceId = null;
    long millis = 0;
    double temperature = 0;
    try (JsonParser parser = JSON.createParser(event)) {
      for (JsonToken token = parser.nextToken(); token != null; token = parser.nextToken()) {
        if (token != JsonToken.FIELD_NAME) {
          continue;
        }
        String name = parser.currentName();
        parser.nextToken();
        switch (name) {
          case "deviceId" -> deviceId = parser.getText();
          case "ts" -> millis = parseTime(parser.getTextCharacters(), parser.getTextOffset());
          case "temperature" -> temperature = parser.getDoubleValue();
          case "reading" -> { } // nested events keep the temperature in here
          default -> parser.skipChildren();
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return new Reading(deviceId, millis, temperature);
  }

  /** Reads 2026-01-01T00:00:00.000Z by position, which spares the peer the cost of Instant.parse. */
  private static long parseTime(char[] text, int at) {
    long day = LocalDate.of(digits(text, at, 4), digits(text, at + 5, 2), digits(text, at + 8, 2)).toEpochDay();
    long minute = (day * 24 + digits(text, at + 11, 2)) * 60 + digits(text, at + 14, 2);
    return (minute * 60 + digits(text, at + 17, 2)) * 1000 + digits(text, at + 20, 3);
  }

  private static int digits(char[] text, int at, int count) {
    int number = 0;
    for (int i = at; i < at + count; i++) {
      number = number * 10 + text[i] - '0';
    }
    return number;
  }
}
