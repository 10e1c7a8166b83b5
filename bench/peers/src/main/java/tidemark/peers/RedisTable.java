package tidemark.peers;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.api.common.operators.ProcessingTimeService;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.SinkV2Provider;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/** Flink's "redis" connector: each row is a hash, keyed by its leading columns. */
public final class RedisTable implements DynamicTableSinkFactory {
  private static final ConfigOption<String> URL = ConfigOptions.key("url").stringType().noDefaultValue();
  private static final ConfigOption<Integer> ID_COLUMNS = ConfigOptions.key("id-columns").intType().noDefaultValue();

  @Override
  public String factoryIdentifier() {
    return "redis";
  }

  @Override
  public Set<ConfigOption<?>> requiredOptions() {
    return Set.of(URL, ID_COLUMNS);
  }

  @Override
  public Set<ConfigOption<?>> optionalOptions() {
    return Set.of();
  }

  @Override
  public DynamicTableSink createDynamicTableSink(Context context) {
    Map<String, String> options = context.getCatalogTable().getOptions();
    RowType type = (RowType) context.getPhysicalRowDataType().getLogicalType();
    return new Hashes(options.get(URL.key()), Integer.parseInt(options.get(ID_COLUMNS.key())), type);
  }

  private record Hashes(String url, int idColumns, RowType type) implements DynamicTableSink, java.io.Serializable {
    @Override
    public ChangelogMode getChangelogMode(ChangelogMode requested) {
      return requested.containsOnly(RowKind.INSERT) ? requested : ChangelogMode.upsert();
    }

    @Override
    public SinkRuntimeProvider getSinkRuntimeProvider(DynamicTableSink.Context context) {
      Sink<RowData> sink = init -> new Writer(this, init.getProcessingTimeService());
      return SinkV2Provider.of(sink);
    }

    @Override
    public DynamicTableSink copy() {
      return this;
    }

    @Override
    public String asSummaryString() {
      return "redis";
    }
  }

  private static final class Writer implements SinkWriter<RowData> {
    private final RedisWriter redis;
    private final ProcessingTimeService clock;
    private final int idColumns;
    private final List<String> names;
    private final RowData.FieldGetter[] getters;
    private final Map<String, String> fields = new HashMap<>();

    Writer(Hashes table, ProcessingTimeService clock) {
      this.redis = new RedisWriter(table.url());
      this.clock = clock;
      this.idColumns = table.idColumns();
      this.names = table.type().getFieldNames();
      this.getters = new RowData.FieldGetter[names.size()];
      for (int i = 0; i < getters.length; i++) {
        getters[i] = RowData.createFieldGetter(table.type().getTypeAt(i), i);
      }
      flushRegularly(clock.getCurrentProcessingTime());
    }

    private void flushRegularly(long due) {
      redis.flush();
      clock.registerTimer(clock.getCurrentProcessingTime() + RedisWriter.LINGER.toMillis(), this::flushRegularly);
    }

    @Override
    public void write(RowData row, SinkWriter.Context context) {
      String id = null;
      boolean hasNull = false;
      for (int i = 0; i < getters.length; i++) {
        Object value = getters[i].getFieldOrNull(row);
        if (value == null) {
          fields.remove(names.get(i));
          hasNull = true;
          continue;
        }
        String text = value instanceof TimestampData time ? redis.time(time.getMillisecond()) : value.toString();
        fields.put(names.get(i), text);
        if (i < idColumns) {
          id = i == 0 ? text : id + ":" + text;
        }
      }
      if (row.getRowKind() == RowKind.DELETE || hasNull) { // a hash has no field for a null column
        redis.delete(id);
      }
      if (row.getRowKind() != RowKind.DELETE) {
        redis.write(id, fields);
      }
    }

    @Override
    public void flush(boolean endOfInput) {
      redis.flush();
    }

    @Override
    public void close() {
      redis.close();
    }
  }
}
