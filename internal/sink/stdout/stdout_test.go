package stdout

import (
	"bytes"
	"strings"
	"sync"
	"testing"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

func TestLinesStayWholeOnASharedWriter(t *testing.T) {
	results := &record.Results{Names: []string{"id", "n"}, Rows: record.Batch{Width: 2}}
	results.Rows.Append([]value.Value{value.Text("a\n"), value.Float(6)}, record.RowOrder{})
	results.Rows.Append([]value.Value{value.Null, value.Bigint(1)}, record.RowOrder{})
	results.Versions = []record.ResultVersion{{Finality: record.Complete}, {Finality: record.Complete}}
	var out bytes.Buffer
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			s := New(&out)
			for range 200 {
				if _, err := s.Write(t.Context(), results, false); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	if want := strings.Repeat(`{"id":"a\n","n":6.0}`+"\n"+`{"id":null,"n":1}`+"\n", 800); out.String() != want {
		t.Errorf("the lines are mixed up:\n%s", &out)
	}
}
