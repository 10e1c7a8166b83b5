package tidemark.peers;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.lookup.LookupFunctionProvider;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.LookupFunction;
import org.apache.flink.table.types.logical.RowType;

/** Flink's "devices" connector: a CSV file in a hash map, so that the join needs no shuffle and no state. */
public final class ReferenceTable implements DynamicTableSourceFactory {
  private static final ConfigOption<String> PATH = ConfigOptions.key("path").stringType().noDefaultValue();

  @Override
  public String factoryIdentifier() {
    return "devices";
  }

  @Override
  public Set<ConfigOption<?>> requiredOptions() {
    return Set.of(PATH);
  }

  @Override
  public Set<ConfigOption<?>> optionalOptions() {
    return Set.of();
  }

  @Override
  public DynamicTableSource createDynamicTableSource(Context context) {
    return new Source(context.getCatalogTable().getOptions().get(PATH.key()), (RowType) context.getPhysicalRowDataType().getLogicalType());
  }

  private record Source(String path, RowType type) implements LookupTableSource {
    @Override
    public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) {
      return LookupFunctionProvider.of(new Devices(path, type));
    }

    @Override
    public DynamicTableSource copy() {
      return this;
    }

    @Override
    public String asSummaryString() {
      return "devices";
    }
  }

  /** Finds a row by its first column. Flink's generated code needs it to be public. */
  public static final class Devices extends LookupFunction {
    private final String path;
    private final RowType type;
    private final RowData.FieldGetter firstColumn;
    private transient Map<Object, List<RowData>> rows;

    Devices(String path, RowType type) {
      this.path = path;
      this.type = type;
      this.firstColumn = RowData.createFieldGetter(type.getTypeAt(0), 0);
    }

    @Override
    public void open(FunctionContext context) throws IOException {
      rows = new HashMap<>();
      List<String> lines = Files.readAllLines(Path.of(path));
      for (String line : lines.subList(1, lines.size())) {
        String[] cells = line.split(",");
        GenericRowData row = new GenericRowData(cells.length);
        for (int i = 0; i < cells.length; i++) {
          row.setField(i, switch (type.getTypeAt(i).getTypeRoot()) {
            case BIGINT -> Long.valueOf(cells[i]);
            case DOUBLE -> Double.valueOf(cells[i]);
            default -> BinaryStringData.fromBytes(cells[i].getBytes());
          });
        }
        rows.put(row.getField(0), List.of(row));
      }
    }

    @Override
    public Collection<RowData> lookup(RowData key) {
      return rows.getOrDefault(firstColumn.getFieldOrNull(key), List.of());
    }
  }
}
