package tidemark.peers;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import java.io.IOException;
import java.util.List;
import java.util.SplittableRandom;
import org.apache.beam.sdk.nexmark.NexmarkConfiguration;
import org.apache.beam.sdk.nexmark.model.Auction;
import org.apache.beam.sdk.nexmark.model.Bid;
import org.apache.beam.sdk.nexmark.model.Event;
import org.apache.beam.sdk.nexmark.model.Person;
import org.apache.beam.sdk.nexmark.sources.generator.Generator;
import org.apache.beam.sdk.nexmark.sources.generator.GeneratorConfig;
import org.joda.time.Instant;

/** Prints the events of Apache Beam's Nexmark generator, at its default settings, as JSON lines. */
public final class NexmarkEvents {
  /** A minute before midnight, so that the queries by day and by hour have more than one. */
  private static final Instant START = Instant.parse("2026-01-01T23:59:00Z");

  private static final List<String> POPULAR_CHANNELS = List.of("Apple", "Google", "Facebook", "Baidu");
  private static final int OTHER_CHANNELS = 10_000;

  private final JsonGenerator json;
  private final SplittableRandom random = new SplittableRandom(1);

  private NexmarkEvents(JsonGenerator json) {
    this.json = json;
  }

  /** Takes the number of events. */
  public static void main(String[] args) throws IOException {
    NexmarkConfiguration settings = new NexmarkConfiguration();
    settings.numEventGenerators = 1; // each gets its share of the rate
    Generator events = new Generator(new GeneratorConfig(settings, START.getMillis(), 0, Long.parseLong(args[0]), 0));
    try (JsonGenerator json = new JsonFactory().setRootValueSeparator(null).createGenerator(System.out)) {
      NexmarkEvents printer = new NexmarkEvents(json);
      while (events.hasNext()) {
        printer.print(events.nextEvent().event);
      }
    }
  }

  private void print(Event event) throws IOException {
    json.writeStartObject();
    if (event.bid != null) {
      print(event.bid);
    } else if (event.newAuction != null) {
      print(event.newAuction);
    } else {
      print(event.newPerson);
    }
    json.writeEndObject();
    json.writeRaw('\n');
  }

  private void begin(String kind, Instant time) throws IOException {
    json.writeStringField("ts", time.toString());
    json.writeStringField("kind", kind);
  }

  /** Beam's bids have no channel or URL, which q16, q21 and q22 read. Half come from four channels. */
  private void print(Bid bid) throws IOException {
    begin("bid", bid.dateTime);
    json.writeNumberField("auction", bid.auction);
    json.writeNumberField("bidder", bid.bidder);
    json.writeNumberField("price", bid.price);
    boolean popular = random.nextBoolean();
    int channel = random.nextInt(popular ? POPULAR_CHANNELS.size() : OTHER_CHANNELS);
    json.writeStringField("channel", popular ? POPULAR_CHANNELS.get(channel) : "channel-" + channel);
    String url = "https://auctions.example/" + folder() + folder() + folder() + "item.htm?query=1";
    json.writeStringField("url", popular || channel % 10 == 0 ? url : url + "&channel_id=" + channel);
    json.writeStringField("extra", bid.extra);
  }

  private String folder() {
    return "d" + Integer.toString(random.nextInt(1 << 20), Character.MAX_RADIX) + "/";
  }

  private void print(Auction auction) throws IOException {
    begin("auction", auction.dateTime);
    json.writeNumberField("id", auction.id);
    json.writeStringField("itemName", auction.itemName);
    json.writeStringField("description", auction.description);
    json.writeNumberField("initialBid", auction.initialBid);
    json.writeNumberField("reserve", auction.reserve);
    json.writeStringField("expires", auction.expires.toString());
    json.writeNumberField("seller", auction.seller);
    json.writeNumberField("category", auction.category);
    json.writeStringField("extra", auction.extra);
  }

  private void print(Person person) throws IOException {
    begin("person", person.dateTime);
    json.writeNumberField("id", person.id);
    json.writeStringField("name", person.name);
    json.writeStringField("emailAddress", person.emailAddress);
    json.writeStringField("creditCard", person.creditCard);
    json.writeStringField("city", person.city);
    json.writeStringField("state", person.state);
    json.writeStringField("extra", person.extra);
  }
}
