package monitor

import (
	"fmt"
	"testing"

	"tidemark/internal/monitor/rows"
	"tidemark/internal/record"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

func written(finality record.Finality, device string, second, n int) task.WrittenRow {
	at := value.UnixEpoch + value.Time(second)*value.Second
	return task.WrittenRow{JSON: fmt.Sprintf(`{"device":%s,"end":"%s","n":%d}`, device, at, n), Finality: finality, Time: at}
}

func TestAProvisionalRowIsMarkedUntilItIsReplaced(t *testing.T) {
	var got []string
	for _, row := range latestRows([]task.WrittenRow{
		written(record.Provisional, `"a"`, 3, 1), written(record.Provisional, `"b"`, 3, 2), written(record.Complete, `"a"`, 3, 3),
		written(record.Retracted, `"b"`, 3, 2), written(record.Provisional, `"a"`, 6, 4), written(record.Provisional, `"a"`, 6, 5),
	}, []string{"DEVICE", "end"}) {
		got = append(got, row.Cells[2].Text+row.Mark)
	}
	if fmt.Sprint(got) != "[5provisional 3]" {
		t.Errorf("got %v", got)
	}
}

func TestChartsHaveALineOfFinalValuesForEachKey(t *testing.T) {
	charted := rows.Charts{MostRows: chartedRows}
	id, again := []string{"device", "end"}, written(record.Complete, "7", 3, 10)
	charted.Add([]task.WrittenRow{again, written(record.Complete, "8", 3, 20)}, id)
	charted.Add([]task.WrittenRow{again, written(record.Complete, "7", 6, 11), written(record.Provisional, "8", 9, 1)}, id)
	if got, want := fmt.Sprint(charted.Views()), "[{n [{7 [{3000 10} {6000 11}]} {8 [{3000 20}]}]}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for i := range 2 * chartedRows {
		charted.Add([]task.WrittenRow{written(record.Complete, fmt.Sprint(i), 10+i, 1)}, id)
	}
	if lines := charted.Views()[0].Lines; len(lines) != 6 || lines[0].Name != "1000" {
		t.Errorf("want six lines, from the latest rows, and got %v", lines)
	}
}

func TestResultCellsKeepTheirOrderAndDigits(t *testing.T) {
	var got []string
	for _, c := range rows.CellsOf(`{"z":9007199254740993,"1":"<b>\n","a":null,"r":{"x":[1]}}`) {
		got = append(got, c.Column+"="+c.Text)
	}
	if want := `[z=9007199254740993 1=<b>\n a=null r={"x":[1]}]`; fmt.Sprint(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
